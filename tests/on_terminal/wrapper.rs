//! `on-terminal <name> <shell line>` runs one command of the manual's transcripts for trycmd, which has no terminal to
//! give it.
//!
//! The file `<name>.json` in the current directory has that person's directory and environment. The output is what
//! their terminal showed, followed by the exit code unless that is 0.

#![allow(clippy::unwrap_used, clippy::print_stdout)]

#[cfg(unix)]
mod pty;

/// What differs from one run to the next, and what the manual shows in its place. Leases and the times of day that
/// they end at are not among these.
#[cfg(unix)]
const VARYING: [(&str, &str); 4] = [
    (r"(?-u:\b)[0-9]+s ago", "0s ago"),
    (r"(?-u:\b)[0-9a-f]{40}(?-u:\b)", "9b1d4e0c7a2f48e3b5c6d7e8f90123455c1e77a0"),
    (r"(?-u:\b)[0-9a-f]{12}(?-u:\b)", "9b1d4e0c7a2f"),
    (r"-[0-9a-f]{8}(?-u:\b)", "-5c1e77a0"),
];

#[cfg(unix)]
fn main() {
    let [_, name, line]: [String; 3] = Vec::from_iter(std::env::args()).try_into().unwrap();
    let person = std::fs::read(format!("{name}.json")).unwrap();
    let (dir, env): (String, Vec<(String, String)>) = serde_json::from_slice(&person).unwrap();
    let mut command = std::process::Command::new("sh");
    command.args(["-c", &line]).current_dir(dir).env_clear().envs(env).stdin(std::process::Stdio::null());

    let (code, mut shown) = pty::run(command, 100);
    for (pattern, fixed) in VARYING {
        shown = regex::Regex::new(pattern).unwrap().replace_all(&shown, fixed).into_owned();
    }
    let timestamp = regex::Regex::new("[0-9]{4}-[0-9-]{5}T[0-9:]{8}Z").unwrap();
    print!("{}", timestamp.replace_all(&shown, |found: &regex::Captures<'_>| on_the_manuals_day(&found[0])));
    if code != 0 {
        println!("(exit {code})");
    }
}

/// Moves a time to the morning that the manual is set on. It stays as many minutes from the present as it was.
#[cfg(unix)]
fn on_the_manuals_day(time: &str) -> String {
    let parse = |text| chrono::DateTime::parse_from_rfc3339(text).unwrap().to_utc();
    let minutes = ((parse(time) - chrono::Utc::now()).num_seconds() + 45).div_euclid(60);
    let moved = parse("2026-12-01T09:00:00Z") + chrono::TimeDelta::minutes(minutes);
    moved.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

#[cfg(not(unix))]
fn main() {}
