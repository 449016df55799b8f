//! How a team's ticket ids are written, and which ticket a branch's name stands for.

use sha2::{Digest, Sha256};

use super::holder::Holder;
use super::message::Claim;
use super::record::{MOST_DIGITS, RecordId, names_a_standard};

const SLUG_SHOWN: usize = 40;

/// What a team's ids look like.
#[derive(Clone, Debug, Default)]
pub struct IdRules {
    /// Its tracker keys. With none, any key counts.
    pub keys: Vec<String>,
    /// With a ledger, a bare number is not known to be a record's.
    pub has_ledger: bool,
}

impl IdRules {
    fn is_listed(&self, key: &str) -> bool {
        self.keys.iter().any(|listed| listed.eq_ignore_ascii_case(key))
    }

    /// The record that a branch's name gives.
    pub fn record_of(&self, branch: &str) -> Option<RecordId> {
        if let Some(lane) = branch.strip_prefix("build/").filter(|lane| lane.starts_with("wip-")) {
            return RecordId::of_lane(lane);
        }
        let number = |text: &str| {
            let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
            (!digits.is_empty() && digits.len() <= MOST_DIGITS && !rest.starts_with(char::is_alphanumeric))
                .then(|| digits.to_owned())
        };
        let id = |kind: &str, rest: &str| match kind.to_ascii_lowercase().as_str() {
            _ if self.is_listed(kind) => RecordId::parse_typed(&format!("{kind}-{}", number(rest)?), &self.keys),
            kind @ ("iss" | "itd") => RecordId::parse(&format!("{kind}-{}", number(rest)?)),
            "issue" | "issues" | "gh" | "#" => {
                RecordId::parse(&format!("iss-{}", number(rest)?)).filter(|_| !self.has_ledger)
            }
            "wip" => None,
            _ if names_a_standard(kind, rest) => None,
            _ => RecordId::parse_typed(&format!("{kind}-{}", number(rest)?), &self.keys),
        };
        let is_start_of_number =
            |&(at, c): &(usize, char)| c.is_ascii_digit() && !branch[..at].ends_with(|c: char| c.is_ascii_digit());
        let stated = branch.char_indices().filter(is_start_of_number).find_map(|(at, _)| {
            let (before, rest) = branch.split_at(at);
            if before.ends_with('#') {
                return id("#", rest);
            }
            let word = before
                .strip_suffix(['-', '_', '/'])
                .unwrap_or(before)
                .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .next()?;
            // An underscore may be part of a key, or stand before it.
            let last_part = word.rsplit('_').next()?;
            if before.ends_with('-') {
                return id(word, rest).or_else(|| id(last_part, rest));
            }
            // A ticket always has its hyphen, but an issue is also written as `issue42`, `issue_42` or `issues/42/fix`.
            ["issue", "issues", "gh"].contains(&last_part.to_ascii_lowercase().as_str()).then(|| id("#", rest))?
        });
        stated.or_else(|| {
            // `42-retry` is an issue's, and `2026-12-01` or `1.2` is not.
            let last = branch.rsplit('/').next()?;
            let rest = last.trim_start_matches(|c: char| c.is_ascii_digit());
            let is_title = rest.is_empty()
                || rest.strip_prefix(['-', '_']).is_some_and(|title| title.starts_with(char::is_alphabetic));
            id("#", last).filter(|_| is_title)
        })
    }

    /// Whether the hold is for this branch. One that names none is matched by its record.
    pub fn is_for(&self, claim: &Claim, branch: &str) -> bool {
        match &claim.details.branch {
            Some(own) => own.name == branch,
            None => self.record_of(branch).as_ref() == Some(&claim.record),
        }
    }

    /// The same for a pull request. A name is no identity, so one from a fork must say whose it is.
    pub fn is_for_pull_request(&self, claim: &Claim, branch: &str, holder: Option<&Holder>) -> bool {
        let is_on_fork = claim.details.branch.as_ref().is_some_and(|own| own.is_on_fork);
        self.is_for(claim, branch) && holder.map_or(!is_on_fork, |holder| *holder == claim.holder)
    }
}

/// The id for work with no ticket: the branch's slug, and a hash that keeps two `owner`s' branches of one name apart.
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
