//! The user's and the repository's settings, as editors save them and as people mistype them.

use super::{alone, refused, user_settings};
use crate::world::OTHER_COPY;

fn cap(value: &str) -> String {
    format!(r#"{{"theme": [1], "reservation": {{"max_live": {value}}}}}"#)
}

#[test]
fn the_lower_cap_counts_and_the_repositorys_is_read_from_origin() {
    let (world, pat) = alone();
    world.hold("iss-1", "PAT", OTHER_COPY, &["a"], 0, 60);
    world.hold("iss-2", "pat", OTHER_COPY, &["b"], -121, -1);
    pat.write(".abcd/config.json", &cap("100"));
    world.land("Set the cap", &[(".abcd/config.json", &cap("2"))]);
    for (own, in_force) in [("50", "is 2 live"), ("\"1\"", "is 1 live")] {
        user_settings(&pat, &cap(own));
        refused(&world, &pat, "reserve iss-3 --footprint c", 2).says(in_force);
    }
}

#[test]
fn a_file_is_read_however_an_editor_saved_it() {
    let (_world, pat) = alone();
    pat.git("config user.email pat@example.com");
    let text =
        "\u{feff}{\r\n\t\"reservation\": {\"github_username\": \" octo \", \"max_live\": 3.0, \"new\": 1}\r\n}\r\n";
    user_settings(&pat, text);
    pat.abcd("reserve iss-1 iss-2 iss-3 iss-4 --footprint a").exits(2).says("the limit is 3");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(pat.home.join(".abcd.noindex/config.json"), utf16).unwrap();
    pat.abcd("reserve --holder").ok().says("octo");
}

#[test]
fn a_malformed_setting_is_named_and_never_taken_for_the_default() {
    let (_world, pat) = alone();
    pat.git("config user.email pat@example.com");
    pat.on_connection("");
    for (json, text) in [
        ("{\n\"reservation\": {},\n}", "line 3"),
        ("[]", "not a JSON object"),
        (r#"{"reservation": 3}"#, "must be an object"),
        (&cap("0"), "from 1 to 100"),
        (&cap("101"), "from 1 to 100"),
        (&cap("2.5"), "from 1 to 100"),
        (&cap("\"three\""), "from 1 to 100"),
        (r#"{"reservation": {"github_username": "@octo"}}"#, r#"{"reservation": {"github_username": "octo"}}"#),
        (r#"{"reservation": {"maxLive": 3}}"#, r#"{"reservation": {"max_live": 10}}"#),
        (r#"{"reservation": {"github-username": "octo"}}"#, "\"github-username\""),
        (r#"{"reservation.max_live": 3}"#, "\"reservation.max_live\""),
        (r#"{"Reservations": {"max_live": 3}}"#, "\"Reservations\""),
        (r#"{"github_username": "octo"}"#, "\"github_username\""),
    ] {
        user_settings(&pat, json);
        pat.abcd("reserve iss-1 --footprint a").exits(2).says("~/.abcd.noindex/config.json cannot be used").says(text);
    }
    assert_eq!(pat.connections(), [""; 0]);
}

#[test]
fn a_malformed_file_on_the_default_branch_warns_and_stops_nobody() {
    let (world, pat) = alone();
    pat.abcd("install").ok();
    for (file, text, why) in [
        (".abcd/config.json", "{\n<<<<<<< HEAD\n", "line 2"),
        (".abcd/config.json", "{\"reservation\": {\n\n\"maxLive\": 1}}", "line 3"),
        (".abcd/config.json", "{\"reservation\": {\n\"max_live\": 0}}", "line 2"),
        (".gitattributes", &"#\n".repeat(600_000), "larger than 1 MiB"),
    ] {
        world.land("Break it", &[(file, text)]);
        for flags in ["--footprint a", "--renew", "--release"] {
            let run = pat.abcd(&format!("reserve iss-1 iss-2 {flags}")).ok().says(why);
            assert_eq!(run.stderr.matches(&format!("using the defaults instead: {file} on origin/main")).count(), 1);
        }
        pat.abcd("peers").ok().says("iss-1");
        pat.abcd("doctor").exits(1).says(file).says(why);
        world.land("Mend it", &[(file, "")]);
    }
    assert_eq!(pat.abcd("reserve iss-1 --footprint a").ok().stderr, "");
}

#[test]
fn a_malformed_deadline_is_refused() {
    let (world, pat) = alone();
    for value in ["0", "soon", "-5"] {
        pat.git(&format!("config abcd.timeout {value}"));
        refused(&world, &pat, "reserve iss-1 --footprint a", 2).says("abcd.timeout").says("a number of seconds");
    }
}
