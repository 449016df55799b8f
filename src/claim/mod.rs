//! The rules, as pure functions. Nothing here does I/O or reads a clock.

pub mod branch;
pub mod closing;
pub mod conflict;
pub mod decide;
pub mod details;
pub mod fold;
pub mod grow;
pub mod holder;
pub mod land_message;
pub mod lease;
pub mod log;
pub mod merge_message;
pub mod message;
pub mod outcome;
pub mod ownership;
pub mod path;
pub mod policy;
pub mod record;
pub mod request;
pub mod shared;
pub mod trial;
pub mod view;

#[cfg(test)]
pub mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// The same cases on every run.
    pub fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(0xabcd), failure_persistence: None, ..Config::default() }
    }

    pub fn at(seconds: i64) -> crate::text::Time {
        chrono::DateTime::from_timestamp(1_796_115_600 + seconds, 0).unwrap()
    }
}
