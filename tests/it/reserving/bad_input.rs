//! Mistakes on the command line, each refused with a hint before any connection.

use std::ffi::OsStr;
#[cfg(unix)]
use std::os::unix::ffi::OsStrExt;

use super::{alone, footprint};
use crate::world::{ABCD, Person, Run};

/// Each line must fail with this code and say its text, without reaching for origin.
#[track_caller]
fn all_refused<L: AsRef<str>>(person: &Person, code: &str, cases: impl IntoIterator<Item = (L, &'static str)>) {
    person.on_connection("");
    for (line, text) in cases {
        let line = line.as_ref();
        let run = person.abcd(&format!("--json {line}")).exits(2).says(text);
        assert_eq!(run.json()["code"], code, "{line}");
        assert_ne!(run.json()["hint"], "", "{line}");
    }
    assert_eq!(person.connections(), [""; 0]);
}

#[test]
fn what_is_no_record_id_is_refused_with_the_spelling_that_was_meant() {
    let (_world, pat) = alone();
    let ids = [
        ("ISS-7", "write it as iss-7"),
        ("7", "write it as iss-7"),
        ("#7", "write it as iss-7"),
        ("issue 007", "write it as iss-7"),
        ("iss-7\r", "write it as iss-7"),
        ("iss-7-flaky-retry.md", "write it as iss-7"),
        ("abcd-reserved/itd-7", "write it as itd-7"),
        ("intent-7", "write it as itd-7"),
        ("https://forge.example/o/r/issues/7", "write it as iss-7"),
        ("iss-7,iss-8", "write it as iss-7 iss-8"),
        ("src/a7.rs", "after --footprint"),
        ("iss-0", "such as iss-42"),
        ("", "such as iss-42"),
        ("iss-\u{663}", "such as iss-42"),
        ("spc-1", "such as iss-42"),
        ("rel-v1.2.3", "such as iss-42"),
        ("iss-1:refs/heads/main", "is not an id"),
        ("iss-1/../../main", "is not an id"),
        (&format!("iss-{}", "9".repeat(300)), "at most 200 digits"),
    ];
    all_refused(&pat, "bad-id", ids.map(|(id, text)| (format!("reserve '{id}' --footprint a"), text)));
    assert!(!pat.dir.join(".abcd").exists());
    pat.abcd("ISS-7").exits(2).says("hint: write it as iss-7");
    pat.abcd("reserve iss-000123456789012345678901234567890 --footprint a").ok().says("iss-123456789012345678901");
}

#[test]
fn a_lease_outside_a_minute_to_a_day_is_refused() {
    let (_world, pat) = alone();
    let leases = [
        ("24h1m", "longer than 24 hours"),
        ("30d", "longer than 24 hours"),
        ("59s", "shorter than 1 minute"),
        ("90", "not a length of time"),
        ("-1h", "not a length of time"),
        ("", "not a length of time"),
        ("99999999999999999999h", "not a length of time"),
    ];
    all_refused(&pat, "bad-lease", leases.map(|(d, text)| (format!("reserve iss-1 --footprint a --lease={d}"), text)));
}

#[test]
fn a_reservation_needs_a_footprint() {
    let (world, pat) = alone();
    all_refused(
        &pat,
        "no-footprint",
        [("reserve iss-1", "--footprint <path>..., or reserve the files that you have changed")],
    );
    super::refused(&world, &pat, "reserve iss-1 --take-over", 2).says("needs a list of the files");
}

#[cfg(unix)]
#[test]
fn a_path_that_cannot_be_stored_is_refused_with_the_reason() {
    let (_world, pat) = alone();
    let paths = [
        ("", "is empty"),
        (".", "the whole repository"),
        (":/", "the whole repository"),
        ("../elsewhere", "outside the checkout"),
        (":/../elsewhere", "outside the checkout"),
        ("/elsewhere/a", "outside the checkout"),
        ("~/notes.md", "outside the checkout"),
        ("src\\a.rs", "separate directories with /"),
        ("a ", "ends with a space"),
        ("a\nAbcd-Holder: quinn", "an argument of its own"),
        ("a\u{202e}b", "not printable"),
        ("https://forge.example/session/1", "is a URL"),
    ];
    all_refused(&pat, "bad-path", paths.map(|(path, text)| (format!("reserve iss-1 --footprint a '{path}'"), text)));
    let mut command = pat.command(ABCD, &["reserve", "iss-1", "--footprint"]);
    Run::of(command.arg(OsStr::from_bytes(b"caf\xe9")).spawn().unwrap()).exits(2).says("not valid UTF-8");
}

#[cfg(target_os = "linux")]
#[test]
fn a_directory_whose_name_cannot_be_stored_is_not_taken_for_the_root() {
    let (world, pat) = alone();
    let inside = pat.at(OsStr::from_bytes(b"caf\xe9"));
    inside.write("menu", "soup\n");
    for path in ["menu", "./menu"] {
        super::refused(&world, &inside, &format!("reserve iss-1 --footprint {path}"), 2).says("not valid UTF-8");
    }
    inside.abcd("reserve iss-1 --footprint ../README.md").ok().says("\"README.md\"");
}

#[test]
fn a_footprint_too_long_for_the_message_is_refused() {
    let (world, pat) = alone();
    let line =
        |files: usize| (0..files).fold("reserve iss-1 --footprint".to_owned(), |line, n| format!("{line} {n:083}"));
    all_refused(&pat, "too-large", [(line(38), "the limit is 4096")]);
    pat.abcd(&line(36)).ok();
    pat.abcd("reserve iss-1 --release").ok();
    assert_eq!(footprint(&world, "iss-1").len(), 36);
}

#[test]
fn flags_that_make_no_sense_together_are_refused() {
    let (_world, pat) = alone();
    let lines = [
        ("reserve --footprint a iss-1", "put the id first"),
        ("reserve iss-1 --renew --release", "cannot be used with"),
        ("reserve iss-1 --renew --footprint a", "cannot be used with"),
        ("reserve iss-1 --release --lease 1h", "cannot be used with"),
        ("reserve iss-1 --holder", "cannot be used with"),
        ("reserve iss-1 --footprnt a", "--footprint"),
        ("iss-1 peers", "put the command first"),
    ];
    all_refused(&pat, "usage", lines);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_guessed_command_line_is_answered_with_the_one_that_was_meant() {
    let (_world, pat) = alone();
    let lines = [
        ("board", "`git abcd` alone shows the board"),
        ("reserv iss-1", "the commands are status, reserve"),
        ("stauts", "did you mean `git abcd status`?"),
        ("land iss-1", "git abcd implement step --land"),
        ("iss-1 --renew", "`git abcd reserve iss-1 --renew`"),
        ("iss-1 --footprint a", "`git abcd reserve iss-1 --footprint <path>...`"),
        ("reserve iss-1 --renew --take-over", "leave out --renew"),
        ("run iss-1 --footprint a make fix", "the command after --"),
        ("implement step --renew", "`git abcd implement step -h`"),
    ];
    all_refused(&pat, "usage", lines);
    pat.abcd("fence iss-1 --renew").exits(2).says("unexpected argument '--renew'").never_says("to pass");
}

#[test]
fn help_is_given_to_those_who_type_it_as_a_command() {
    let (_world, pat) = alone();
    pat.abcd("help").ok().says("Every day:");
    assert_eq!(pat.abcd("help implement step").ok().stdout, pat.abcd("implement step --help").ok().stdout);
}

#[test]
fn outside_a_checkout_the_refusal_says_where_to_go() {
    let (world, pat) = alone();
    for line in ["", "peers", "iss-1", "reserve iss-1 --footprint a"] {
        pat.at("..").abcd(line).exits(2).says("no git repository").says("git abcd demo");
        world.origin.abcd(line).exits(2).says("no work tree");
    }
}
