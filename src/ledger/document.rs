//! One ledger file: YAML front matter, and a Markdown body.

use std::collections::HashMap;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::text::decode;

/// A top-level value. Scalars stay text, because a long id is no integer and `no` is no boolean here.
#[derive(Clone, Debug, PartialEq)]
enum Field {
    Empty,
    Text(String),
    List(Vec<String>),
    Nested,
    Repeated,
}

/// Errors complete the sentence "the file ...".
pub struct Document {
    fields: Result<HashMap<String, Field>, String>,
    pub body: String,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Self {
        // Text pasted from a browser has no-break spaces, which neither YAML nor Markdown takes for spaces.
        let text = decode(bytes).replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
        let is_fence = |line: &str| line.trim_end() == "---";
        let lines: Vec<&str> = text.trim_start().lines().collect();
        let end = lines.iter().skip(1).position(|line| is_fence(line)).map(|at| at + 1);
        match (lines.first().is_some_and(|line| is_fence(line)), end) {
            (true, Some(end)) => Self { fields: fields(&lines[..end].join("\n")), body: lines[end + 1..].join("\n") },
            (true, None) => {
                Self { fields: Err("has front matter with no closing ---".to_owned()), body: String::new() }
            }
            (false, _) => Self { fields: Err("has no front matter between --- lines".to_owned()), body: text },
        }
    }

    fn field(&self, key: &str) -> Result<&Field, String> {
        match self.fields.as_ref()?.get(key) {
            Some(Field::Repeated) => Err(format!("sets {key} twice")),
            field => Ok(field.unwrap_or(&Field::Empty)),
        }
    }

    pub fn text(&self, key: &str) -> Result<Option<&str>, String> {
        match self.field(key)? {
            Field::Empty => Ok(None),
            Field::Text(text) => Ok(Some(text)),
            _ => Err(format!("has more than one value for {key}")),
        }
    }

    /// A list, or one value that stands for a list of one.
    pub fn list(&self, key: &str) -> Result<&[String], String> {
        match self.field(key)? {
            Field::Empty => Ok(&[]),
            Field::Text(text) => Ok(std::slice::from_ref(text)),
            Field::List(items) => Ok(items),
            _ => Err(format!("has something other than a list for {key}")),
        }
    }

    pub fn has_value(&self, key: &str) -> Result<bool, String> {
        Ok(*self.field(key)? != Field::Empty)
    }

    /// An issue's title is its first line, and an intent's its first heading.
    pub fn title(&self, is_issue: bool) -> Option<String> {
        const LONGEST: usize = 200;
        let line = self
            .body
            .lines()
            .map(str::trim)
            .find(|line| if is_issue { !line.is_empty() } else { line.starts_with('#') })?;
        let words = line.trim_start_matches('#').strip_prefix(' ').unwrap_or(line);
        Some(words.trim().chars().take(LONGEST).collect())
    }
}

/// Reads events and builds no tree, so that neither deep nesting nor a chain of aliases can exhaust memory.
fn fields(yaml: &str) -> Result<HashMap<String, Field>, String> {
    let mut parser = Parser::new_from_str(yaml);
    let mut next = || match parser.next_token() {
        Ok((event, _)) => Ok(event),
        Err(cause) => {
            Err(format!("has front matter that is not YAML (line {}: {})", cause.marker().line(), cause.info()))
        }
    };
    let mut fields = HashMap::new();
    let mut anchors: HashMap<usize, String> = HashMap::new();
    let mut key: Option<String> = None;
    let mut open = Field::Empty;
    let mut depth = 0_usize;
    loop {
        let event = next()?;
        let scalar = match &event {
            Event::Scalar(text, TScalarStyle::Plain, ..) if ["~", "null", "Null", "NULL"].contains(&text.as_str()) => {
                Some(String::new())
            }
            Event::Scalar(text, _, anchor, _) => {
                anchors.insert(*anchor, text.trim().chars().take(1024).collect());
                Some(text.trim().to_owned())
            }
            Event::Alias(anchor) => anchors.get(anchor).cloned(),
            _ => None,
        };
        let finished = match (&event, depth, scalar) {
            (Event::StreamEnd, ..) => return Ok(fields),
            (_, 0, Some(text)) if text.is_empty() => continue,
            (Event::Scalar(..) | Event::SequenceStart(..), 0, _) => {
                return Err("has front matter that is not `key: value` lines".to_owned());
            }
            (Event::SequenceStart(..) | Event::MappingStart(..), ..) => {
                open = if depth == 1 && matches!(event, Event::SequenceStart(..)) {
                    Field::List(Vec::new())
                } else {
                    Field::Nested
                };
                depth += 1;
                continue;
            }
            (Event::SequenceEnd | Event::MappingEnd, ..) => {
                depth = depth.saturating_sub(1);
                match std::mem::replace(&mut open, Field::Nested) {
                    _ if depth != 1 => continue,
                    Field::List(items) if items.is_empty() => Field::Empty,
                    field => field,
                }
            }
            (_, 1, Some(text)) if text.is_empty() => Field::Empty,
            (_, 1, Some(text)) => Field::Text(text),
            (Event::Alias(_), 1, None) => Field::Nested,
            (_, _, scalar) => {
                if let Field::List(items) = &mut open {
                    items.extend(scalar.filter(|text| !text.is_empty()));
                }
                continue;
            }
        };
        match (key.take(), finished) {
            (Some(key), value) => drop(fields.entry(key).and_modify(|field| *field = Field::Repeated).or_insert(value)),
            (None, Field::Text(name)) => key = Some(name.to_ascii_lowercase()),
            (None, _) => key = Some(String::new()),
        }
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
