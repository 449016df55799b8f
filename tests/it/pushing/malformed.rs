//! Input that git would never send ends in a clear error: no panic, and no pass.

use git_abcd::internal::{HelperCommand, HelperOption, Refspec, parse_helper_command, parse_hook_input};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::World;

#[test]
fn the_hook_refuses_what_it_cannot_read() {
    let world = World::new();
    let pat = world.person("pat");
    let (head, null) = (pat.git("rev-parse HEAD"), "0".repeat(40));
    let hook = |args: &[&str], input: &[u8]| pat.feed("abcd-pre-push", args, input);
    let good = format!("HEAD@{{1 day ago}} {head} refs/heads/new {null}\n");
    for input in ["", &good] {
        assert_eq!(hook(&["origin", "url"], input.as_bytes()).ok().stdout, "");
    }
    for bad in [
        "\n".to_owned(),
        "\u{1b}[2J nonsense\n".to_owned(),
        format!("{head} refs/heads/a {null}\n"),
        format!("HEAD {head} main {null}\n"),
        format!("HEAD {head} refs/heads/ {null}\n"),
        format!("HEAD {head} refs/heads/a\0 {null}\n"),
        format!("HEAD {head} refs/heads/a {}", &null[..39]),
        format!("HEAD {head} refs/heads/a {}\n", "0".repeat(64)),
        format!("HEAD {} refs/heads/a {null}\n", "7".repeat(40)),
        "é".repeat(100_000),
    ] {
        let run = hook(&["--then", "touch", "ran", "--", "origin", "url"], (good.clone() + &bad).as_bytes());
        let run = run.exits(1).says("could not judge this push").says("hint:").never_says("\u{1b}");
        assert!(run.stdout.is_empty() && run.stderr.len() < 1000 && !pat.dir.join("ran").exists());
    }
    for args in [&["--then"][..], &["--then", "--"], &["--then", "true"], &["--help"], &["a", "b", "c"]] {
        hook(args, b"").exits(1).says("git runs this as");
    }
    pat.at(&pat.home).feed("abcd-pre-push", &["origin", "url"], &good).exits(1).says("no git repository");
}

#[test]
fn the_helper_does_nothing_that_it_cannot_read() {
    let world = World::new();
    let (pat, url, before) = (world.person("pat"), world.url(), world.refs());
    let helper = |input: &str| pat.feed("git-remote-abcd", &["origin", &url], input);
    assert_eq!(helper("option new thing\noption atomic true\n\n").ok().stdout, "unsupported\nok\n");
    helper("push HEAD:refs/heads/a\n\n").exits(1).says("before it had listed");
    for (bad, why) in [
        ("connect git-receive-pack\n\n", "does not understand"),
        ("option dry-run maybe\n\n", "does not understand"),
        ("option cas refs/heads/a:zz\n\n", "does not understand"),
        ("option push-option \"open\n\n", "does not understand"),
        ("push HEAD\n\n", "does not understand"),
        ("push HEAD:b\n\n", "does not understand"),
        ("push refs/heads/*:refs/heads/*\n\n", "does not understand"),
        ("push HEAD:refs/heads/cut-sh", "does not understand"),
        ("fetch --all x\n\n", "does not understand"),
        ("push --all:refs/heads/b\n\n", "which is not here"),
        (&format!("push {}:refs/heads/main\n\n", "0".repeat(40)), "which is not here"),
        ("list\n\n", "no blank line"),
        ("", "no blank line"),
        (&"x".repeat(2 << 20), "does not understand"),
    ] {
        helper(&format!("list for-push\npush HEAD:refs/heads/a\n{bad}")).exits(1).says(why).never_says("ok refs");
    }
    pat.run("git-remote-abcd", &[]).exits(1).says("git clone abcd::<url>");
    assert_eq!(world.refs(), before);
    // The protocol lets an option follow the last push of a batch.
    helper("list for-push\npush HEAD:refs/heads/a\noption dry-run true\n\n").ok().says("ok refs/heads/a");
    assert_eq!(world.refs(), before);
}

/// Bytes that are often nearly right.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let word = "(push|fetch|option|cas|list|atomic|push-option|refs/a|0{40}|a{40}|b{64}|[ :+\"\\\\\n]) ?";
    let piece = prop_oneof![4 => word.prop_map(String::into_bytes), 1 => prop::collection::vec(any::<u8>(), 0..3)];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_hooks_parser_reads_every_line_or_none(source in "[ -~]{1,20}", name in "refs/[a-zé/]{0,9}[a-z]", id in "[1-9a-f]{40}", noise in noise()) {
        let line = format!("{source} {id} {name} {}\n", "0".repeat(40));
        let update = parse_hook_input(line.as_bytes()).unwrap().remove(0);
        prop_assert_eq!((update.name, update.old, update.new), (name, None, id.parse().ok()));
        for input in [[line.as_bytes(), &noise].concat(), [&noise, line.as_bytes()].concat()] {
            match parse_hook_input(&input) {
                Ok(updates) => prop_assert_eq!(updates.len(), input.split_inclusive(|&byte| byte == b'\n').count()),
                Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
            }
        }
    }

    #[test]
    fn the_helpers_parser_keeps_what_git_sent(force: bool, source in "[a-z:~^ ]{0,9}", value in prop::collection::vec(1..=255u8, 0..9), noise in noise()) {
        let line = format!("push {}{source}:refs/a\n", if force { "+" } else { "" });
        let refspec = Refspec { force, source: source.into(), name: "refs/a".into() };
        prop_assert_eq!(parse_helper_command(line.as_bytes()).unwrap(), HelperCommand::Push(refspec));
        let octal: String = value.iter().map(|byte| format!("\\{byte:03o}")).collect();
        let option = parse_helper_command(format!("option push-option \"{octal}\"\n").as_bytes()).unwrap();
        prop_assert_eq!(option, HelperCommand::Option(HelperOption::Value("push-option", value)));
        for start in ["", "push ", "option ", "option cas \"", "fetch "] {
            match parse_helper_command(&[start.as_bytes(), &noise, b"\n"].concat()) {
                Ok(HelperCommand::Push(refspec)) => prop_assert!(noise.ends_with(&refspec.name) && refspec.name.starts_with(b"refs/")),
                Ok(_) => prop_assert!(!noise.contains(&b'\n') && !noise.contains(&0)),
                Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
            }
        }
    }
}
