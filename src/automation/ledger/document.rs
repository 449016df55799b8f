//! Parsing one ledger file, which has YAML front matter between `---` lines and then a Markdown body.
//!
//! Every error here completes the sentence "the file ...", as in "has no front matter between --- lines".

use std::collections::HashMap;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::text::decode;

/// The most characters of a title that are kept.
const LONGEST_TITLE: usize = 200;
/// The most characters that one YAML alias can stand for.
const LONGEST_ALIAS: usize = 1024;
/// The ways to write "no value" in YAML, without quotes.
const NULLS: [&str; 4] = ["~", "null", "Null", "NULL"];

/// The value of a top-level key in the front matter.
#[derive(Clone, Debug, PartialEq)]
enum Field {
    /// No value, a null or an empty list.
    Empty,
    /// A scalar. It stays text, so that a long id is not read as an integer, nor `no` as a boolean.
    Text(String),
    /// A list of scalars.
    List(Vec<String>),
    /// Anything deeper, such as a mapping. Its content is not kept.
    Nested,
    /// The key appears more than once, so it has no clear value.
    Repeated,
}

/// A parsed ledger file. Faulty front matter is reported only when a field is asked for, so the body is still usable.
pub struct Document {
    /// The top-level fields by their key in lower case, or the reason why the front matter cannot be read.
    fields: Result<HashMap<String, Field>, String>,
    /// The Markdown after the front matter.
    pub body: String,
}

impl Document {
    /// Splits a file into front matter and body, and parses the front matter.
    pub fn parse(bytes: &[u8]) -> Self {
        // Text pasted from a browser has no-break spaces, which neither YAML nor Markdown treats as spaces.
        let text = decode(bytes).replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
        let is_fence = |line: &str| line.trim_end() == "---";
        let lines: Vec<&str> = text.trim_start().lines().collect();
        if !lines.first().is_some_and(|line| is_fence(line)) {
            return Self { fields: Err("has no front matter between --- lines".to_owned()), body: text };
        }
        let Some(closing_fence) = (1..lines.len()).find(|&index| is_fence(lines[index])) else {
            return Self { fields: Err("has front matter with no closing ---".to_owned()), body: String::new() };
        };
        let front_matter = lines[..closing_fence].join("\n");
        let body = lines[closing_fence + 1..].join("\n");
        Self { fields: parse_fields(&front_matter), body }
    }

    fn field(&self, key: &str) -> Result<&Field, String> {
        match self.fields.as_ref()?.get(key) {
            Some(Field::Repeated) => Err(format!("sets {key} twice")),
            Some(field) => Ok(field),
            None => Ok(&Field::Empty),
        }
    }

    /// Returns the single value of `key`, or `None` if the key is missing or empty.
    pub fn text(&self, key: &str) -> Result<Option<&str>, String> {
        match self.field(key)? {
            Field::Empty => Ok(None),
            Field::Text(text) => Ok(Some(text)),
            _ => Err(format!("has more than one value for {key}")),
        }
    }

    /// Returns the values of `key`. A single value counts as a list of one.
    pub fn list(&self, key: &str) -> Result<&[String], String> {
        match self.field(key)? {
            Field::Empty => Ok(&[]),
            Field::Text(text) => Ok(std::slice::from_ref(text)),
            Field::List(items) => Ok(items),
            _ => Err(format!("has something other than a list for {key}")),
        }
    }

    /// Whether `key` is present with a value of any shape.
    pub fn has_value(&self, key: &str) -> Result<bool, String> {
        Ok(*self.field(key)? != Field::Empty)
    }

    /// Returns the record's title. For an issue that is the body's first line, and for an intent its first heading.
    pub fn title(&self, is_issue: bool) -> Option<String> {
        let is_title = |line: &&str| if is_issue { !line.is_empty() } else { line.starts_with('#') };
        let line = self.body.lines().map(str::trim).find(is_title)?;
        let title = line.trim_start_matches('#').strip_prefix(' ').unwrap_or(line);
        Some(title.trim().chars().take(LONGEST_TITLE).collect())
    }
}

/// Parses the top-level fields of the front matter.
fn parse_fields(yaml: &str) -> Result<HashMap<String, Field>, String> {
    let mut parser = Parser::new_from_str(yaml);
    let mut reader = FieldReader::new();
    loop {
        let (event, _) = parser.next_token().map_err(|cause| {
            format!("has front matter that is not YAML (line {}: {})", cause.marker().line(), cause.info())
        })?;
        if event == Event::StreamEnd {
            return Ok(reader.fields);
        }
        reader.read(event)?;
    }
}

/// Collects the top-level fields from the YAML parser's events.
///
/// It builds no tree, so that neither deep nesting nor a chain of aliases can exhaust memory.
struct FieldReader {
    fields: HashMap<String, Field>,
    /// The text of each scalar that has an anchor (`&name`), by the parser's number for the anchor.
    anchors: HashMap<usize, String>,
    /// The top-level key whose value comes next.
    pending_key: Option<String>,
    /// What the list or mapping that is being read will become when it ends.
    collection: Field,
    /// How many lists and mappings are open. Top-level keys and their values are at depth 1.
    depth: usize,
}

impl FieldReader {
    fn new() -> Self {
        Self { fields: HashMap::new(), anchors: HashMap::new(), pending_key: None, collection: Field::Empty, depth: 0 }
    }

    fn read(&mut self, event: Event) -> Result<(), String> {
        let not_a_mapping = || "has front matter that is not `key: value` lines".to_owned();
        match event {
            Event::Scalar(text, TScalarStyle::Plain, ..) if NULLS.contains(&text.as_str()) => self.add_scalar(""),
            Event::Scalar(text, _, anchor, _) => {
                let text = text.trim();
                if self.depth == 0 && !text.is_empty() {
                    return Err(not_a_mapping());
                }
                self.anchors.insert(anchor, text.chars().take(LONGEST_ALIAS).collect());
                self.add_scalar(text);
            }
            Event::Alias(anchor) => match self.anchors.get(&anchor).cloned() {
                Some(text) => self.add_scalar(&text),
                // An alias of a list or a mapping is never expanded.
                None if self.depth == 1 => self.add_key_or_value(Field::Nested),
                None => {}
            },
            Event::SequenceStart(..) if self.depth == 0 => return Err(not_a_mapping()),
            Event::SequenceStart(..) if self.depth == 1 => self.start_collection(Field::List(Vec::new())),
            Event::SequenceStart(..) | Event::MappingStart(..) => self.start_collection(Field::Nested),
            Event::SequenceEnd | Event::MappingEnd => self.end_collection(),
            _ => {}
        }
        Ok(())
    }

    /// Adds a scalar as a top-level key or value, or as an item of the list that is being read.
    fn add_scalar(&mut self, text: &str) {
        if self.depth == 1 {
            let field = if text.is_empty() { Field::Empty } else { Field::Text(text.to_owned()) };
            self.add_key_or_value(field);
        } else if let Field::List(items) = &mut self.collection
            && !text.is_empty()
        {
            items.push(text.to_owned());
        }
    }

    /// Starts a list or a mapping. If it is inside a list, that whole list becomes [`Field::Nested`].
    fn start_collection(&mut self, collection: Field) {
        self.collection = collection;
        self.depth += 1;
    }

    fn end_collection(&mut self) {
        self.depth = self.depth.saturating_sub(1);
        let collection = std::mem::replace(&mut self.collection, Field::Nested);
        if self.depth != 1 {
            return;
        }
        match collection {
            Field::List(items) if items.is_empty() => self.add_key_or_value(Field::Empty),
            field => self.add_key_or_value(field),
        }
    }

    /// Takes the next finished node of the top-level mapping, where keys and values alternate.
    fn add_key_or_value(&mut self, node: Field) {
        let Some(key) = self.pending_key.take() else {
            self.pending_key = match node {
                Field::Text(name) => Some(name.to_ascii_lowercase()),
                // YAML allows a list or a mapping as a key. Its value is filed under a name that nobody asks for.
                _ => Some(String::new()),
            };
            return;
        };
        let value = if self.fields.contains_key(&key) { Field::Repeated } else { node };
        self.fields.insert(key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_however_they_are_written() {
        let yaml = "\u{feff}---\r\nid: &i \"iss-1\"\r\nx: {a: [1, {b: 2}]}\r\nseverity: 'minor' # why\r\nheld: ~\r\nblocked_by:\r\n  - iss-2\r\n  - *i\r\nfound_at: >\r\n  a.rs\r\n--- \r\n\r\n# Title\r\n";
        let document = Document::parse(yaml.as_bytes());
        assert_eq!(document.text("severity"), Ok(Some("minor")));
        assert_eq!(document.text("found_at"), Ok(Some("a.rs")));
        assert_eq!(document.list("blocked_by").unwrap(), ["iss-2", "iss-1"]);
        assert_eq!((document.has_value("held"), document.has_value("x")), (Ok(false), Ok(true)));
        assert_eq!(document.title(true).as_deref(), Some("Title"));
    }

    #[test]
    fn a_flaw_is_named() {
        for (text, why) in [
            ("---\na: b: c\n---\n", "line 2"),
            ("Title", "no front matter"),
            ("---\na: 1\n", "no closing"),
            ("---\n- a\n---\n", "key: value"),
            ("---\na: 1\na: 2\n---\n", "twice"),
        ] {
            assert!(Document::parse(text.as_bytes()).text("a").unwrap_err().contains(why), "{text}");
        }
    }

    #[test]
    fn a_chain_of_aliases_is_not_expanded() {
        let levels: String = (1..60).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
        let document = Document::parse(format!("---\nk0: &k0 [x]\n{levels}severity: minor\n---\n").as_bytes());
        assert_eq!(document.text("severity"), Ok(Some("minor")));
    }
}
