//! libFuzzer's way into the parser that `PARSER` names. `.ci/fuzz` builds and runs it.

#![no_main]

#[path = "../it/parsers/checks.rs"]
mod checks;

static CHECK: std::sync::LazyLock<checks::Check> = std::sync::LazyLock::new(|| {
    let wanted = std::env::var("PARSER").expect("PARSER names a parser");
    checks::PARSERS.into_iter().find(|(name, _)| *name == wanted).expect("PARSER names a parser").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    CHECK(bytes);
});
