//! What a reservation is, and the rules for who may have one. Nothing here does I/O or reads a clock.
//!
//! `data` has the types: ids, paths, the commit message, and the [`data::view::View`] of what a fetch showed. `rules`
//! has the pure functions that decide things from those types. `data` never imports from `rules`, and within each
//! folder no two files import each other.

pub mod data;
pub mod rules;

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
