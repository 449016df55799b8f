//! What a reservation is, and the rules for who may have one. Nothing here does I/O or reads a clock.
//!
//! `data` has the types: ids, paths, the commit message, and the [`data::view::View`] of what a fetch showed. The files
//! beside it have the pure functions that decide things from those types. `data` never imports from them, and no two
//! files import each other.
//!
//! `reserve` turns a person's options into a request. `decide` then takes that request and a `situation`, and returns a
//! `plan` to push or a `refusal`. It calls `grow` and `fold` to fit changed files into a reservation, `hold` to write
//! the claim, and `policy` to rule on overlaps. `outcome` is what is reported at the end.
//!
//! Two people can push overlapping reservations at the same moment, because each ticket has its own branch. So a
//! command fetches again after its push, and repeats the check in `conflict`. If that passes, the reservation is
//! *confirmed*. If not, the command *withdraws* it with another push. The numbered rules that comments cite are in
//! `docs/dev/guarantees.md`.
//!
//! `merged` decides how much of a reservation's work has been merged. `flight` has the rules about branches in flight,
//! which only give advice, and `news` decides what of that advice is worth telling. `similarity` says how alike two
//! pieces of work are. `merge_order` chooses which branches to merge, and `culprits` finds those that fail a test.
//! `waiting` has the rules for agents that wait for each other.

pub mod conflict;
pub mod culprits;
pub mod data;
pub mod decide;
pub mod flight;
pub mod fold;
pub mod grow;
pub mod hold;
pub mod merge_order;
pub mod merged;
pub mod news;
pub mod outcome;
pub mod plan;
pub mod policy;
pub mod refusal;
pub mod reserve;
pub mod similarity;
pub mod situation;
pub mod waiting;

#[cfg(test)]
pub mod testing {
    use proptest::test_runner::{Config, RngSeed};

    use super::data::holder::{CopyKey, Holder};
    use super::data::lease::{self, Term};
    use super::data::message::Claim;
    use super::data::path::RepoPath;
    use super::data::record::RecordId;
    use super::data::reservation::Reservation;
    use crate::object::ObjectId;

    /// Parses paths with spaces between them.
    pub fn paths(list: &str) -> Vec<RepoPath> {
        list.split_whitespace().map(|path| RepoPath::parse(path).unwrap()).collect()
    }

    /// Writes paths in order, with spaces between them.
    pub fn listed(paths: &[RepoPath]) -> String {
        let mut names = Vec::from_iter(paths.iter().map(RepoPath::as_str));
        names.sort_unstable();
        names.join(" ")
    }

    pub fn id(number: u8) -> ObjectId {
        ObjectId::from_bytes(&[number; 20]).unwrap()
    }

    /// Makes a claim that starts at time 0. Each holder has one copy.
    pub fn claim(record: &str, holder: &str, footprint: &str) -> Claim {
        Claim {
            record: RecordId::parse(record).unwrap(),
            holder: Holder::username(holder).unwrap(),
            copy: CopyKey::from_random([holder.as_bytes()[0]; 16]),
            footprint: paths(footprint),
            term: Term::starting(at(0), lease::DEFAULT),
            released_at: None,
            handed_back: None,
            details: Box::default(),
        }
    }

    pub fn reservation(claim: Claim) -> Reservation {
        let unread = Reservation::read(claim.record.clone(), id(claim.holder.as_str().as_bytes()[0]), None);
        Reservation { content: Ok(claim.into()), ..unread }
    }

    /// Returns a proptest configuration that generates the same cases on every run.
    pub fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(0xabcd), failure_persistence: None, ..Config::default() }
    }

    pub fn at(seconds: i64) -> crate::text::Time {
        chrono::DateTime::from_timestamp(1_796_115_600 + seconds, 0).unwrap()
    }
}
