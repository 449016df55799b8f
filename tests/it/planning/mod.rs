//! `git abcd plan`: the order of merges, and testing their result.

mod order;
#[cfg(unix)]
mod testing;

use serde_json::Value;

use crate::world::{Person, time};

/// Makes a branch from `start` with one commit, which is newer than those of the branches made before it.
fn branch(person: &Person, name: &str, start: &str, files: &[(&str, &str)]) {
    let age = person.git("branch").lines().count() as i64 - 100;
    person.git(&format!("switch -q --no-track -c {name} {start}"));
    files.iter().for_each(|(path, content)| person.stage(path, content));
    person.with("GIT_AUTHOR_DATE", &time(age)).git(&format!("commit -qm {name}"));
    person.git("switch -q main");
}

/// Puts a plan on one line, such as `a b | c conflict a`.
fn brief(plan: &Value) -> String {
    let words =
        |list: &Value| Vec::from_iter(list.as_array().unwrap().iter().map(|word| word.as_str().unwrap())).join(" ");
    let later = plan["later"].as_array().unwrap().iter().map(|later| {
        format!(
            " | {} {} {}",
            later["branch"].as_str().unwrap(),
            later["reason"].as_str().unwrap(),
            words(&later["with"])
        )
    });
    words(&plan["order"]) + &String::from_iter(later.map(|text| text.trim_end().to_owned()))
}

/// Plans with these options, and checks that the exit code fits the result.
#[track_caller]
fn planned(person: &Person, options: &str) -> String {
    let run = person.abcd(&format!("plan --json {options}"));
    assert!(run.json()["order"].is_array(), "{run:?}");
    let text = brief(&run.json());
    run.exits(if text.contains('|') { 3 } else { 0 });
    text
}
