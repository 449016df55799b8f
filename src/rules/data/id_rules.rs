//! How a team's ticket ids are written, and which ticket a branch's name stands for.

use chrono::NaiveDate;
use sha2::{Digest, Sha256};

use super::holder::Holder;
use super::message::Claim;
use super::record::{MOST_DIGITS, RecordId, names_a_standard};

/// How many characters of a branch's name go into its `wip-` id.
const SLUG_SHOWN: usize = 40;
/// What may stand before an issue's number at the start of a segment.
const FIX_PREFIXES: [&str; 4] = ["fix-", "fixes-", "bug-", "bugfix-"];

/// What a team's ids look like.
#[derive(Clone, Debug, Default)]
pub struct IdRules {
    /// The team's tracker keys, such as `PROJ`. If there are none, any key counts.
    pub keys: Vec<String>,
    /// Whether the repository has a ledger. The ledger numbers its own issues, so `42` or `#42` in a branch name is
    /// then not taken for `iss-42`.
    pub has_ledger: bool,
}

impl IdRules {
    fn is_listed(&self, key: &str) -> bool {
        self.keys.iter().any(|listed| listed.eq_ignore_ascii_case(key))
    }

    /// Finds the ticket that a branch is named for. For example, `feature/PROJ-12-retry` gives `PROJ-12`, and
    /// `42-retry` gives `iss-42`. If the name has several ids, the first counts.
    pub fn record_of(&self, branch: &str) -> Option<RecordId> {
        if let Some(lane) = branch.strip_prefix("build/").filter(|lane| lane.starts_with("wip-")) {
            return RecordId::of_lane(lane);
        }
        for (position, c) in branch.char_indices() {
            let (before, rest) = branch.split_at(position);
            let starts_a_number = c.is_ascii_digit() && !before.ends_with(|c: char| c.is_ascii_digit());
            if starts_a_number && let Some(record) = self.id_around(before, rest) {
                return Some(record);
            }
        }
        self.id_from_bare_number(branch)
    }

    /// Reads an id whose prefix ends `before`, and whose number starts `rest`, as in `feature/PROJ-` and `12-retry`.
    fn id_around(&self, before: &str, rest: &str) -> Option<RecordId> {
        if before.ends_with('#') {
            return self.id_with_prefix("#", rest);
        }
        let without_separator = before.strip_suffix(['-', '_', '/']).unwrap_or(before);
        let word = without_separator.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()?;
        // An underscore may be part of a key, or stand before it.
        let last_part = word.rsplit('_').next()?;
        if before.ends_with('-') {
            return self.id_with_prefix(word, rest).or_else(|| self.id_with_prefix(last_part, rest));
        }
        // A ticket always has its hyphen, but an issue is also written as `issue42`, `issue_42` or `issues/42/fix`.
        let names_an_issue = ["issue", "issues", "gh"].contains(&last_part.to_ascii_lowercase().as_str());
        if names_an_issue { self.id_with_prefix("#", rest) } else { None }
    }

    /// Reads an issue's number from the start of one of a branch's segments, as in `42-retry`, `feature/42/retry` or
    /// `fix-42`. A version such as `1.2` is no such number, and neither is a date or a padded counter.
    fn id_from_bare_number(&self, branch: &str) -> Option<RecordId> {
        let segments: Vec<&str> = branch.split('/').collect();
        let starts_with_digit = |segment: &str| segment.starts_with(|c: char| c.is_ascii_digit());
        segments.iter().enumerate().rev().find_map(|(at, segment)| {
            let text = FIX_PREFIXES.iter().find_map(|prefix| segment.strip_prefix(prefix)).unwrap_or(segment);
            let number = leading_number(text)?;
            let rest = &text[number.len()..];
            let has_title = rest.strip_prefix(['-', '_']).is_some_and(|title| title.starts_with(char::is_alphabetic));
            // Numbers in a row of segments are a date or a version, as in `2026/10/17-search`.
            let mut neighbours = segments[..at].last().into_iter().chain(segments.get(at + 1));
            let is_alone = !neighbours.any(|neighbour| starts_with_digit(neighbour));
            let is_issue = (rest.is_empty() || has_title) && is_alone && !number.starts_with('0') && !is_date(number);
            if is_issue { self.id_with_prefix("#", number) } else { None }
        })
    }

    /// Makes an id from a prefix, such as `PROJ`, `iss` or `#`, and the number at the start of `rest`.
    fn id_with_prefix(&self, prefix: &str, rest: &str) -> Option<RecordId> {
        let number = leading_number(rest)?;
        let ticket = || RecordId::parse_typed(&format!("{prefix}-{number}"), &self.keys);
        if self.is_listed(prefix) {
            return ticket();
        }
        match prefix.to_ascii_lowercase().as_str() {
            kind @ ("iss" | "itd") => RecordId::parse(&format!("{kind}-{number}")),
            "issue" | "issues" | "gh" | "#" => RecordId::parse(&format!("iss-{number}")).filter(|_| !self.has_ledger),
            "wip" => None,
            _ if names_a_standard(prefix, rest) => None,
            _ => ticket(),
        }
    }

    /// Whether a reservation is for this branch. If it names no branch, the branch must be named for its ticket.
    pub fn is_for(&self, claim: &Claim, branch: &str) -> bool {
        match &claim.details.branch {
            Some(own) => own.name == branch,
            None => self.record_of(branch).as_ref() == Some(&claim.record),
        }
    }

    /// Whether a reservation is for the pull request from `branch`. Anybody's fork can have a branch of that name, so a
    /// reservation for a fork matches only if `holder` is given. If `holder` is given, the reservation must be theirs.
    pub fn is_for_pull_request(&self, claim: &Claim, branch: &str, holder: Option<&Holder>) -> bool {
        let is_on_fork = claim.details.branch.as_ref().is_some_and(|own| own.is_on_fork);
        self.is_for(claim, branch) && holder.map_or(!is_on_fork, |holder| *holder == claim.holder)
    }
}

/// Returns the digits at the start of `text`, unless they run on into a word, as in `12x`, or are too many for an id.
fn leading_number(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let (digits, rest) = text.split_at(end);
    let is_number = !digits.is_empty() && digits.len() <= MOST_DIGITS && !rest.starts_with(char::is_alphanumeric);
    is_number.then_some(digits)
}

/// Whether some digits begin with a day, as `20261017` and `202610171430` do.
fn is_date(digits: &str) -> bool {
    digits.starts_with("20") && digits.get(..8).is_some_and(|day| NaiveDate::parse_from_str(day, "%Y%m%d").is_ok())
}

/// Makes the id for work that has no ticket, such as `wip-retry-loop-5c1e77`. The hash at the end gives two people
/// different ids for branches of the same name.
pub fn wip_id(branch: &str, owner: &str) -> RecordId {
    let lower = branch.to_ascii_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = String::from_iter(words.skip_while(|word| *word == "wip").flat_map(|word| [word, "-"]));
    slug.truncate(SLUG_SHOWN);
    let hash = Sha256::digest(format!("{}\0{branch}", owner.to_lowercase()));
    RecordId::wip(format!("{}-{}", slug.trim_end_matches('-'), hex::encode(&hash[..3])).trim_start_matches('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branchs_name_gives_its_record() {
        let gives = |branch, keys: &[&str], has_ledger| {
            let id_rules = IdRules { keys: keys.iter().map(ToString::to_string).collect(), has_ledger };
            id_rules.record_of(branch).map(|record| record.to_string()).unwrap_or_default()
        };
        for (branch, record) in [
            ("feature/PROJ-12-retry", "PROJ-12"),
            ("bob_A_B-3", "B-3"),
            ("fix/iss-042", "iss-42"),
            ("42-retry", "iss-42"),
            ("fix/issue-42", "iss-42"),
            ("gh-42", "iss-42"),
            ("fix/GH-42-retry", "iss-42"),
            ("fix/#42", "iss-42"),
            ("issue42", "iss-42"),
            ("ann_issue_42_retry", "iss-42"),
            ("issues/42/retry", "iss-42"),
            ("feature/58/save", "iss-58"),
            ("fix-42", "iss-42"),
            ("ann/bugfix-42-retry", "iss-42"),
            ("20269999-no-date", "iss-20269999"),
            ("feat/SHA-256-PROJ-7", "PROJ-7"),
            ("build/itd-7-5c1e77a0", "itd-7"),
            ("build/wip-a-1-5c1e77a0", "wip-a-1"),
        ] {
            assert_eq!(gives(branch, &[], false), record);
        }
        for branch in [
            "feat/UTF-8-names",
            "fix/CVE-2026-1111",
            "RUSTSEC-2026-0042",
            "high5",
            "alice/proj-12-retry",
            "miss-4",
            "2026-12-01",
            "release/1.2",
            "20261017-search",
            "ann/202610171430_search",
            "2026/10/17-search",
            "001-search",
            "fix-20261017",
            "fix-1.2",
            "typo-fix-2",
            "patch-1",
            "2fa",
            "PROJ-12x",
            "wip-3",
            "é-1",
        ] {
            assert_eq!(gives(branch, &[], false), "", "{branch}");
        }
        assert_eq!(
            [gives("alice/proj-12-retry", &["PROJ"], true), gives("UTF-8-fix", &["PROJ"], true)],
            ["PROJ-12", ""]
        );
        assert_eq!([gives("RFC-7", &["RFC"], false), gives("gh-7", &["GH"], false)], ["RFC-7", "GH-7"]);
        assert_eq!(["42-retry", "issue-42", "fix/iss-42"].map(|branch| gives(branch, &[], true)), ["", "", "iss-42"]);
    }

    #[test]
    fn any_branch_has_a_wip_id_of_its_owners() {
        for branch in ["fix", "WIP/Retry_loop", "日本語", &"long/".repeat(50)] {
            let id = wip_id(branch, "Ann");
            assert_eq!(RecordId::parse(id.as_str()).as_ref(), Some(&id));
            assert!(id == wip_id(branch, "ann") && id != wip_id(branch, "bob"));
        }
        assert!(wip_id("WIP/Retry_loop", "ann").as_str().starts_with("wip-retry-loop-"));
    }
}
