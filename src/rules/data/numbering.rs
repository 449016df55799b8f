//! Files that are numbered in sequence, such as migrations and decision records.
//!
//! Two of those with one number merge without a conflict, and then break whatever reads them. No setting names such a
//! directory. The names that it already has show whether its numbers are meant to be unique.

use std::collections::{BTreeMap, BTreeSet};

/// The most digits in a number. A date or a timestamp has more, and is not taken from a sequence.
const MOST_DIGITS: usize = 6;
/// The most letters before the digits, as in `V42` or `adr-0042`.
const MOST_LETTERS: usize = 4;
/// What may stand between a number and the rest of the name.
const SEPARATORS: [char; 4] = ['_', '-', '.', ' '];

/// The path of a file or directory whose name begins with a number, taken apart.
#[derive(Clone, Copy, Debug)]
pub struct Numbered<'p> {
    /// The whole path, such as `db/V042__users.up.sql`.
    pub path: &'p str,
    /// Its directory, which is empty for the top.
    pub dir: &'p str,
    /// What comes before the digits, such as `V`.
    prefix: &'p str,
    digits: &'p str,
    /// What comes after the digits, such as `__users.up.sql`.
    rest: &'p str,
}

impl<'p> Numbered<'p> {
    fn split(path: &'p str) -> Option<Self> {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (prefix, name) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let (digits, rest) = name.split_at(name.find(|c: char| !c.is_ascii_digit()).unwrap_or(name.len()));
        let letters = prefix.strip_suffix(['-', '_']).filter(|letters| !letters.is_empty()).unwrap_or(prefix);
        let is_short = letters.len() <= MOST_LETTERS && digits.len() <= MOST_DIGITS;
        (is_short && letters.chars().all(|c| c.is_ascii_alphabetic())).then_some(Self {
            path,
            dir,
            prefix,
            digits,
            rest,
        })
    }

    /// Reads the last part of `path`. A version such as `1.2.3` or `v2`, a date, and a plain `test2.c` have no number.
    /// Nor has one of Django's squashed migrations, which stands for others and is named for the first of them.
    pub fn of(path: &'p str) -> Option<Self> {
        let found = Self::split(path)?;
        let description = found.rest.trim_start_matches(SEPARATORS);
        let next_word = description.split(SEPARATORS).next().unwrap_or_default();
        let is_numbered = if found.has_description() {
            let goes_on_in_digits = !found.is_padded() && next_word.chars().all(|c| c.is_ascii_digit());
            description.len() < found.rest.len() && !goes_on_in_digits && next_word != "squashed"
        } else {
            found.prefix.is_empty()
        };
        is_numbered.then_some(found)
    }

    /// Lists the numbered directories that `path` lies in, and then the path itself if it is numbered.
    pub fn all_in(path: &'p str) -> impl Iterator<Item = Self> {
        let ends = path.match_indices('/').map(|(slash, _)| slash).chain([path.len()]);
        ends.filter_map(|end| Self::of(&path[..end]))
    }

    /// Reads a reserved path that stands for a number, as [`Self::to_reserve`] writes it.
    pub fn reserved_as(path: &'p str) -> Option<Self> {
        if path.ends_with('*') { Self::split(path).filter(|found| found.rest == "*") } else { None }
    }

    /// Returns the path that reserves this number, such as `db/V042*`. It gives away nothing else of the name.
    pub fn to_reserve(self) -> String {
        format!("{}*", &self.path[..self.path.len() - self.rest.len()])
    }

    pub fn value(self) -> u32 {
        self.digits.parse().unwrap_or_default()
    }

    /// Whether more than an extension follows the number.
    fn has_description(self) -> bool {
        self.rest.rsplit_once('.').map_or(!self.rest.is_empty(), |(stem, _)| !stem.is_empty())
    }

    /// Whether the two are of one kind, as far as their extensions say.
    pub fn has_kind_of(self, other: Numbered<'_>) -> bool {
        let [ours, theirs] = [self.rest, other.rest].map(|rest| rest.rsplit_once('.').unwrap_or_default().1);
        ours.eq_ignore_ascii_case(theirs)
    }

    fn is_padded(self) -> bool {
        self.digits.len() > 1 && self.digits.starts_with('0')
    }

    /// Writes `value` as this name writes its own number, such as `V043`.
    pub fn write(self, value: u32) -> String {
        format!("{}{value:0width$}", self.prefix, width = self.digits.len())
    }

    /// Returns a text that is the same for every way to write this number in this directory.
    pub fn key(self) -> String {
        format!("{}/{}{}", self.dir, self.prefix, self.value()).to_lowercase()
    }

    /// Returns the description without its extensions. It is the same for the parts of one item, such as
    /// `0042_users.up.sql` and `0042_users.down.sql`.
    fn item(self) -> String {
        let rest = if self.has_description() { self.rest } else { "" };
        let stem = rest.trim_start_matches(SEPARATORS).split('.').next().unwrap_or_default().to_lowercase();
        let direction = ["_up", "_down", "-up", "-down"].iter().find_map(|end| stem.strip_suffix(end));
        direction.unwrap_or(&stem).to_owned()
    }

    /// Whether the two count in the same sequence.
    pub fn counts_with(self, other: Numbered<'_>) -> bool {
        self.dir == other.dir && self.prefix.eq_ignore_ascii_case(other.prefix)
    }

    pub fn has_number_of(self, other: Numbered<'_>) -> bool {
        self.value() == other.value() && self.counts_with(other)
    }

    /// Whether the two are different items with one number.
    pub fn repeats(self, other: Numbered<'_>) -> bool {
        self.has_number_of(other) && self.item() != other.item()
    }

    /// Whether the two are parts of one item.
    pub fn goes_with(self, other: Numbered<'_>) -> bool {
        self.has_number_of(other) && self.item() == other.item()
    }

    /// Whether this would continue a sequence, in a directory that has these paths.
    ///
    /// A sequence uses at least half of the numbers between its first and its last, which rules out the steps of ten in
    /// a `conf.d` and files that are named for tickets. Under a fifth of its numbers are repeated. Its numbers are
    /// padded with zeros, or it makes up at least half of the directory.
    pub fn is_in_sequence(self, listing: &[String]) -> bool {
        let members = Vec::from_iter(self.sequence_in(listing));
        let mut items: BTreeMap<u32, BTreeSet<String>> = BTreeMap::new();
        for member in &members {
            items.entry(member.value()).or_default().insert(member.item());
        }
        let (Some(&first), Some(&last)) = (items.keys().next(), items.keys().next_back()) else { return false };
        let span = (last - first) as usize + 1;
        let is_dense = 2 * items.len() >= span && (items.len() > 1 || first <= 1);
        let repeated = items.values().filter(|alike| alike.len() > 1).count();
        let is_marked = members.iter().any(|member| member.is_padded()) || 2 * members.len() >= listing.len();
        is_dense && 5 * repeated < items.len() && is_marked
    }

    /// Lists those of `paths` that count in the same sequence as this.
    pub fn sequence_in<'l>(self, paths: &'l [String]) -> impl Iterator<Item = Numbered<'l>> {
        paths.iter().filter_map(|path| Numbered::of(path)).filter(move |other| self.counts_with(*other))
    }

    /// Returns the first number that is not `used`, after this one and after all that the target's directory has.
    pub fn next_free(self, in_target: &[String], used: &BTreeSet<u32>) -> String {
        let last = self.sequence_in(in_target).map(Numbered::value).fold(self.value(), u32::max);
        self.write((last + 1..).find(|value| !used.contains(value)).unwrap_or(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(names: &str) -> Vec<String> {
        names.split(' ').map(|name| format!("db/{name}")).collect()
    }

    fn numbered(path: &str) -> Numbered<'_> {
        Numbered::of(path).unwrap()
    }

    #[test]
    fn the_common_forms_have_a_number_and_versions_and_times_have_none() {
        for (name, reserved) in [
            ("db/0042_add_users.sql", "db/0042*"),
            ("V42__add_users.sql", "V42*"),
            ("a/b/adr-0042-use-postgres.md", "a/b/adr-0042*"),
            ("0042_2024_cleanup.sql", "0042*"),
            ("42", "42*"),
        ] {
            let path = numbered(name).to_reserve();
            assert_eq!(path.as_str(), reserved);
            assert!(Numbered::reserved_as(path.as_str()).unwrap().has_number_of(numbered(name)));
        }
        for name in [
            "20240105120000_a.sql",
            "2024-01-05-a.md",
            "3.0.0",
            "v2",
            "V1_2__a.sql",
            "2fa.rs",
            "sha256",
            "test2.c",
            "0001_squashed_0004_a.py",
            "é1_a",
        ] {
            assert!(Numbered::of(name).is_none(), "{name}");
        }
    }

    #[test]
    fn a_number_repeats_however_it_is_padded_but_not_within_one_item() {
        for (first, second, repeats) in [
            ("0042_a.sql", "42_b.sql", true),
            ("V42__a.sql", "v42__b.sql", true),
            ("0042_a.up.sql", "0042_a.down.sql", false),
            ("0042_a_up.sql", "0042_a_down.sql", false),
            ("V42__a.sql", "U42__b.sql", false),
            ("x/0042_a.sql", "y/0042_b.sql", false),
        ] {
            assert_eq!(numbered(first).repeats(numbered(second)), repeats, "{first} {second}");
        }
    }

    #[test]
    fn the_existing_names_say_whether_a_directory_is_a_sequence() {
        for (names, is_sequence) in [
            ("0001_init.py __init__.py", true),
            ("1_a.sql 2_b.sql 4_c.sql", true),
            ("01_a.up.sql 01_a.down.sql 02_b.up.sql 02_b.down.sql", true),
            ("01_a 02_b 03_c 03_d 04_e 05_f 06_g", true),
            ("01-a.conf 01-b.conf 02-c.conf", false),
            ("10-a.conf 20-b.conf 30-c.conf", false),
            ("1201.fix.md 1388.feature.md", false),
            ("404.html index.html", false),
            ("1_a.txt 2_b.txt a b c", false),
            ("README.md", false),
        ] {
            assert_eq!(numbered("db/09_new").is_in_sequence(&listing(names)), is_sequence, "{names}");
        }
    }

    #[test]
    fn the_next_number_follows_the_target_and_skips_what_is_used() {
        let next =
            |name, used: &[u32]| numbered(name).next_free(&listing("008_a 009_b"), &used.iter().copied().collect());
        assert_eq!(next("db/008_c", &[]), "010");
        assert_eq!(next("db/010_c", &[10, 11, 13, 999]), "012");
    }
}
