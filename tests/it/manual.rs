//! The manual's transcripts, run by trycmd, and its table of error codes.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use regex::Regex;

use crate::world::World;

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// A page's `console` blocks as a trycmd case. `alice$ line` runs in her clone, and whatever differs
/// from run to run (times, ages, commit ids and lane names) may differ.
fn as_case(page: &str) -> String {
    let varying = r"[0-9]{4}-[0-9][0-9]-[0-9][0-9]T[0-9:]{8}Z( \((in [^)]+|[^)]+ ago)\) *)?|EXPIRES +|moved [0-9a-z ]+ ago|(?-u:\b)[0-9a-f]{8}([0-9a-f]{4}|[0-9a-f]{32})?(?-u:\b)";
    let (varying, prompt) = (Regex::new(varying).unwrap(), Regex::new(r"^(alice|bob)\$ (.*)").unwrap());
    let mut case = String::new();
    for block in page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        for (number, line) in block.lines().enumerate() {
            match prompt.captures(line) {
                Some(typed) => {
                    let gap = if number == 0 { "```console\n" } else { "\n" };
                    writeln!(case, "{gap}$ as {} {}", &typed[1], shell_words::quote(&typed[2]))
                }
                None => writeln!(case, "{}", varying.replace_all(line, "[..]")),
            }
            .unwrap();
        }
        case.push_str("\n```\n");
    }
    assert!(case.contains("$ as "), "the page has no transcript");
    case
}

/// The files that a page shows, each under a line that holds only its path, are on origin when its story starts.
fn plays(name: &str) {
    let (world, page) = (World::new(), page(name));
    let shown = Regex::new(r"(?s)\n`(\.abcd/[^`]+)`\n\n```markdown\n(.*?)```").unwrap();
    let files: Vec<(&str, &str)> = shown.captures_iter(&page).map(|file| file.extract().1.into()).collect();
    world.land("Fill the ledger", &files);
    let mut script = String::from("case $1 in\n");
    for who in ["alice", "bob"] {
        let person = world.person(who);
        let env = shell_words::join(person.env.iter().map(|(name, value)| format!("{name}={value}")));
        writeln!(
            script,
            "{who}) cd '{}' && env -i {env} sh -c \"$2\" 2>&1 || echo \"(exit $?)\";;",
            person.dir.display()
        )
        .unwrap();
    }
    world.origin.script("../as", &(script + "esac"));
    world.origin.write("../case.md", &as_case(&page));
    trycmd::TestCases::new().register_bin("as", world.root.join("as")).case(world.root.join("case.md")).run();
}

#[test]
fn the_readme_shows_a_real_transcript() {
    plays("README.md");
}

#[test]
fn the_everyday_page_shows_real_transcripts() {
    plays("docs/everyday.md");
}

#[test]
fn the_overlap_page_shows_real_transcripts() {
    plays("docs/overlap.md");
}

#[test]
fn the_page_on_work_in_flight_shows_real_transcripts() {
    plays("docs/branches.md");
}

#[test]
fn the_agents_page_shows_a_real_transcript() {
    plays("docs/agents.md");
}

#[test]
fn the_lanes_page_shows_real_transcripts_on_its_sample_ledger() {
    plays("docs/lanes.md");
}

#[test]
fn the_scripting_page_shows_real_json() {
    plays("docs/scripting.md");
}

/// Each code in a page's table of errors, with its exit.
pub fn error_codes(page: &str) -> BTreeSet<(String, char)> {
    let rows = Regex::new(r"(?m)^\| ([23]) \| (`[^|]+)\|").unwrap();
    let codes = |row: regex::Captures<'_>| {
        let exit = row[1].chars().next().unwrap();
        Vec::from_iter(row[2].split(',').map(|code| (code.trim_matches([' ', '`']).to_owned(), exit)))
    };
    rows.captures_iter(page).flat_map(codes).collect()
}

#[test]
fn the_manual_lists_every_error_code_with_its_exit() {
    let source = page("src/error.rs");
    let between = |start, end| source.split(start).nth(1).unwrap().split(end).next().unwrap();
    let (variants, backing_off) = (between("enum Code {", "}"), between("fn exit(", "=> 3"));
    let inner_capital = Regex::new(r"(?-u:\B)[A-Z]").unwrap();
    let code = |variant: &str| {
        let exit =
            if backing_off.split_whitespace().any(|word| word == format!("Self::{variant}")) { '3' } else { '2' };
        (inner_capital.replace_all(variant, "-$0").to_lowercase(), exit)
    };
    let codes = variants.split(',').map(str::trim).filter(|variant| !variant.is_empty()).map(code);
    assert_eq!(BTreeSet::from_iter(codes), error_codes(&page("docs/scripting.md")));
}

#[test]
fn the_short_help_fits_one_screen() {
    let help = World::new().person("alice").abcd("-h").ok().stdout;
    assert!(help.lines().count() <= 32 && help.lines().all(|line| line.len() <= 80), "{help}");
}
