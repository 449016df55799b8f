//! Shared files, which everybody may change at once: those marked `abcd-shared`, `merge=union` or `linguist-generated`.

use std::collections::{BTreeMap, HashMap};

use gix_attributes::StateRef;
use gix_attributes::parse::{Iter, Kind};
use gix_glob::Pattern;
use gix_glob::pattern::{Case, Mode as Flags};
use gix_glob::wildmatch::Mode;

use super::numbering::Numbered;

/// The git attribute that marks a file as shared.
pub const ATTRIBUTE: &str = "abcd-shared";

/// A fact about a file that `.gitattributes` can switch on or off. The code below also calls it a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Attribute {
    /// The file has the attribute `abcd-shared`.
    Shared,
    /// The file has the attribute `linguist-generated`.
    Generated,
    /// The file has the attribute `merge=union`.
    Union,
    /// The file is marked `-abcd-shared`, which overrides the attributes that share it.
    Exclusive,
    /// Git LFS's `lockable`, which says that two changes to the file can never be merged. It overrides the others too.
    Lockable,
    /// Git does not merge the file as text: it is binary, or has a merge driver of its own.
    Unmergeable,
}

/// The marks that make a file shared.
const SHARING: [Attribute; 3] = [Attribute::Shared, Attribute::Generated, Attribute::Union];

/// The marks that one line sets or takes away.
type Attributes = HashMap<Attribute, bool>;

/// The rules from `.gitattributes` that say which files are shared. The caller loads each directory's file with
/// [`Self::read`].
#[derive(Clone, Debug, Default)]
pub struct SharedFiles {
    /// The lines of each directory's `.gitattributes` that name a mark. The deepest file decides, by its last match.
    rules: BTreeMap<String, Vec<(Pattern, Attributes)>>,
    /// Whether any directory has such a line.
    has_rules: bool,
    /// The marks that each `[attr]` macro stands for.
    macros: HashMap<String, Attributes>,
    /// Whether each path of interest is a file or a directory, where that is known. It matters because a pattern that
    /// matches a directory says nothing about the files in it.
    pub kinds: HashMap<String, PathKind>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathKind {
    File,
    Directory,
}

/// Whether a file is one that everybody appends to or regenerates, such as a changelog or a lock file.
pub fn is_bookkeeping(path: &str) -> bool {
    const LISTS: [&str; 9] = [
        "changelog",
        "changes",
        "history",
        "news",
        "releases",
        "release-notes",
        "release_notes",
        "authors",
        "contributors",
    ];
    const LOCK_ENDINGS: [&str; 8] =
        [".lock", ".lockb", ".lockfile", "-lock.json", "-lock.yaml", ".lock.json", "shrinkwrap.json", "go.sum"];
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, "txt"));
    let is_list = LISTS.contains(&stem) && ["md", "txt", "rst", "adoc"].contains(&extension);
    is_list || LOCK_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Lists the directories that contain `path`, from the root down. For `a/b/c` they are `""`, `"a"` and `"a/b"`.
pub fn directories_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    [""].into_iter().chain(path.match_indices('/').map(|(slash, _)| &path[..slash]))
}

/// Returns `path` relative to `dir`, which must contain it.
fn relative<'p>(path: &'p str, dir: &str) -> &'p str {
    path[dir.len()..].trim_start_matches('/')
}

impl SharedFiles {
    /// Converts the attributes on one line into marks, and expands any macros.
    fn marks(&self, assignments: Iter<'_>) -> Attributes {
        let mut marks = Attributes::new();
        for assignment in assignments.flatten() {
            let state = assignment.state;
            let has_value = |word| matches!(state, StateRef::Value(value) if value.as_bstr() == word);
            let is_off = state == StateRef::Unset || has_value("false");
            let is_on = !is_off && state != StateRef::Unspecified;
            match assignment.name.as_str() {
                ATTRIBUTE => marks.extend([(Attribute::Shared, is_on), (Attribute::Exclusive, is_off)]),
                "linguist-generated" => marks.extend([(Attribute::Generated, is_on)]),
                "lockable" => marks.extend([(Attribute::Lockable, is_on)]),
                "merge" => {
                    let is_text = matches!(state, StateRef::Set | StateRef::Unspecified)
                        || has_value("text")
                        || has_value("union");
                    marks.extend([(Attribute::Union, has_value("union")), (Attribute::Unmergeable, !is_text)]);
                }
                name if state == StateRef::Set => match self.macros.get(name) {
                    Some(expanded) => marks.extend(expanded),
                    // `binary` is git's own macro, which includes `-merge`.
                    None if name == "binary" => {
                        marks.extend([(Attribute::Union, false), (Attribute::Unmergeable, true)])
                    }
                    None => {}
                },
                _ => {}
            }
        }
        marks
    }

    /// Loads one directory's `.gitattributes`. Load the root's first. Like git, this skips a line that it cannot parse.
    pub fn read(&mut self, dir: &str, attributes: &[u8]) {
        let lines = || gix_attributes::parse(attributes).flatten();
        // Only the root defines macros, and one may be used above its definition.
        for (kind, assignments, _) in lines().filter(|_| dir.is_empty()) {
            if let Kind::Macro(name) = kind {
                self.macros.insert(name.as_str().to_owned(), self.marks(assignments));
            }
        }
        let rules = lines().filter_map(|(kind, assignments, _)| match kind {
            Kind::Pattern(pattern) => Some((pattern, self.marks(assignments))).filter(|(_, marks)| !marks.is_empty()),
            Kind::Macro(_) => None,
        });
        let rules = Vec::from_iter(rules);
        self.has_rules |= !rules.is_empty();
        self.rules.insert(dir.to_owned(), rules);
    }

    /// Marks everything in `dir` as not shared. Use it when the directory's `.gitattributes` cannot be read.
    pub fn share_nothing_in(&mut self, dir: &str) {
        self.read(dir, format!("* -{ATTRIBUTE}").as_bytes());
    }

    /// Whether the rules for `dir` have been loaded.
    pub fn has_read(&self, dir: &str) -> bool {
        self.rules.contains_key(dir)
    }

    /// Whether `path` is a shared file, or a directory in which every possible file is shared.
    pub fn contains(&self, path: &str) -> bool {
        match self.kinds.get(path) {
            _ if Numbered::reserved_as(path).is_some() => false,
            Some(PathKind::File) => self.sharing_pattern(path).is_some(),
            Some(PathKind::Directory) => self.shares_all_in(path),
            // The path does not exist yet. It is taken for a file if it has a dot in its name, or if the pattern ends
            // with that name.
            None => self.sharing_pattern(path).is_some_and(|pattern| {
                let name = path.rsplit('/').next().unwrap_or(path);
                name.contains('.') || pattern.text.ends_with(name.as_bytes()) || self.shares_all_in(path)
            }),
        }
    }

    /// Whether `path` may be shared, in which case the caller must find out its kind and add it to `kinds`.
    pub fn concerns(&self, path: &str) -> bool {
        self.has_rules && (self.sharing_pattern(path).is_some() || self.shares_all_in(path))
    }

    /// Whether `path` is a directory that somebody who lacks it could mistake for a shared file. An example is a
    /// directory called `old.lock` when `*.lock` is shared.
    pub fn could_be_mistaken(&self, path: &str) -> bool {
        self.kinds.get(path) == Some(&PathKind::Directory)
            && self.sharing_pattern(path).is_some()
            && !self.shares_all_in(path)
    }

    /// Whether the team has said that this file is not to be shared.
    pub fn is_exclusive(&self, path: &str) -> bool {
        [Attribute::Exclusive, Attribute::Lockable].into_iter().any(|mark| self.marking_pattern(path, mark).is_some())
    }

    /// Whether the attributes say that git cannot merge two changes to this file as text.
    pub fn is_unmergeable(&self, path: &str) -> bool {
        self.marking_pattern(path, Attribute::Unmergeable).is_some()
    }

    /// Returns the pattern that makes a file at `path` shared, if it is shared.
    fn sharing_pattern(&self, path: &str) -> Option<&Pattern> {
        SHARING.into_iter().find_map(|mark| self.marking_pattern(path, mark)).filter(|_| !self.is_exclusive(path))
    }

    /// Lists the lines in these directories that mention `mark`, starting with the one that takes precedence. Each item
    /// is the directory, the pattern, and whether the line sets the mark.
    fn lines<'a, 'd>(
        &'a self,
        dirs: impl DoubleEndedIterator<Item = &'d str>,
        mark: Attribute,
    ) -> impl Iterator<Item = (&'d str, &'a Pattern, bool)> {
        let lines = dirs.flat_map(|dir| self.rules.get(dir).into_iter().flatten().map(move |line| (dir, line)));
        lines.rev().filter_map(move |(dir, (pattern, marks))| Some((dir, pattern, *marks.get(&mark)?)))
    }

    /// Returns the pattern that sets `mark` on a file at `path`, if the mark is set.
    fn marking_pattern(&self, path: &str, mark: Attribute) -> Option<&Pattern> {
        let matches = |pattern: &Pattern, path: &str| {
            let name_start = path.rfind('/').map(|slash| slash + 1);
            pattern.matches_repo_relative_path(
                path.into(),
                name_start,
                Some(false),
                Case::Sensitive,
                Mode::NO_MATCH_SLASH_LITERAL,
            )
        };
        let (_, pattern, is_set) = self
            .lines(directories_above(path), mark)
            .find(|(dir, pattern, _)| matches(pattern, relative(path, dir)))?;
        is_set.then_some(pattern)
    }

    /// Whether every file that could ever be in `dir` is shared, as with `vendor/**` but not `vendor/*`.
    pub fn shares_all_in(&self, dir: &str) -> bool {
        SHARING.into_iter().any(|mark| self.for_all_in(dir, mark, true) == Some(true))
            && [Attribute::Exclusive, Attribute::Lockable]
                .into_iter()
                .all(|mark| self.for_all_in(dir, mark, false) != Some(false))
    }

    /// Asks whether `mark` has the value `state` for everything in `dir`. Returns `Some(true)` if one line says so for
    /// all of it, `Some(false)` if a line may say the opposite for some of it, and `None` if no line decides.
    fn for_all_in(&self, dir: &str, mark: Attribute, state: bool) -> Option<bool> {
        let below = format!("{dir}/");
        let deeper = self.rules.range(below.clone()..).take_while(|(deeper, _)| deeper.starts_with(&below));
        if deeper.flat_map(|(_, lines)| lines).any(|(_, marks)| marks.get(&mark) == Some(&!state)) {
            return Some(false);
        }
        self.lines(directories_above(&below), mark).find_map(|(top, pattern, is_set)| {
            let decides = if is_set == state { matches_all_in } else { may_match_in };
            decides(pattern, relative(dir, top)).then_some(is_set == state)
        })
    }
}

fn glob(pattern: &[u8], text: &str) -> bool {
    gix_glob::wildmatch(pattern.into(), text.into(), Mode::NO_MATCH_SLASH_LITERAL)
}

/// Whether the pattern matches a file's name in any directory, as `*.lock` does.
fn is_for_names(pattern: &Pattern) -> bool {
    pattern.mode.contains(Flags::NO_SUB_DIR) && !pattern.mode.contains(Flags::ABSOLUTE)
}

/// Whether the pattern is certain to match every file in `dir`, at any depth.
fn matches_all_in(pattern: &Pattern, dir: &str) -> bool {
    let text = pattern.text.as_slice();
    let mut above = dir.match_indices('/').map(|(slash, _)| &dir[..slash]).chain([dir]).filter(|dir| !dir.is_empty());
    let top = text.strip_suffix(b"/**").or_else(|| text.strip_suffix(b"/**/*"));
    !pattern.mode.contains(Flags::MUST_BE_DIR)
        && (matches!(text, b"**" | b"**/*")
            || (is_for_names(pattern) && text == b"*")
            || top.is_some_and(|top| above.any(|dir| glob(top, dir))))
}

/// Whether the pattern could match some file in `dir`.
fn may_match_in(pattern: &Pattern, dir: &str) -> bool {
    let mut globs = pattern.text.split(|&byte| byte == b'/');
    for name in dir.split_terminator('/').filter(|_| !is_for_names(pattern)) {
        match globs.next() {
            Some(b"**") => return true,
            Some(next) if glob(next, name) => {}
            _ => return false,
        }
    }
    globs.next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(attributes: &[u8]) -> SharedFiles {
        let mut shared = SharedFiles::default();
        shared.read("", attributes);
        shared
    }

    #[test]
    fn a_directory_is_shared_only_if_all_that_could_be_in_it_is() {
        for (rules, is_shared) in [
            ("vendor/* +", false),
            ("vendor/new +", false),
            ("vendor/new/ +", false),
            ("vendor/new/* +", false),
            ("vendor/**/*.js +", false),
            ("vendor/** +", true),
            ("**/new/**/* +", true),
            ("* +", true),
            ("vendor/** +|*.md -", false),
            ("vendor/** +|vendor/*/own/x -", false),
            ("vendor/** +|vendor/old/** -|/README -", true),
            ("*.md -|vendor/** +", true),
        ] {
            let lines =
                rules.replace('+', "linguist-generated").replace(" -", " -linguist-generated").replace('|', "\n");
            let mut shared = parse(lines.as_bytes());
            shared.kinds.insert("vendor/new".to_owned(), PathKind::Directory);
            assert_eq!(shared.contains("vendor/new"), is_shared, "{rules}");
        }
    }

    #[test]
    fn patterns_match_as_in_git() {
        let shared = parse(
            b"\xef\xbb\xbf*.lock linguist-generated\r\n/gen/** -diff linguist-generated=true\ngen/own.rs -linguist-generated\n\"a b\" linguist-generated\nx linguist-generated=false\n",
        );
        assert!(["Cargo.lock", "web/yarn.lock", "gen/a/b.rs", "a b"].iter().all(|path| shared.contains(path)));
        assert!(!["gen", "gen/own.rs", "src/gen/a.rs", "x"].iter().any(|path| shared.contains(path)));
    }
}
