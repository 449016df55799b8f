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

    /// The same cases on every run.
    pub fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(0xabcd), failure_persistence: None, ..Config::default() }
    }

    pub fn at(seconds: i64) -> crate::text::Time {
        chrono::DateTime::from_timestamp(1_796_115_600 + seconds, 0).unwrap()
    }
}
