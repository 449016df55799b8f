//! Making the README's pictures from what the programs print on a terminal.

use super::{in_repository, morning_time_zone};
use crate::terminal::on_colour_terminal;
use crate::world::{Person, World, time};

const QUEUE: &str = "pub fn push(job: Job) -> Result<()> {\n    disk.write(job)?;\n    Ok(())\n}\n";

/// Commits a change on a new branch, so many hours ago, and pushes it.
fn push_work(person: &Person, branch: &str, files: &[(&str, &str)], subject: &str, hours_ago: i64) {
    person.git(&format!("switch -qc {branch}"));
    files.iter().for_each(|(path, content)| person.write(path, content));
    person.git("add -A");
    person.with("GIT_COMMITTER_DATE", &time(-60 * hours_ago)).git(&format!("commit -qm '{subject}'"));
    person.git("push -q origin HEAD");
}

#[test]
fn the_pictures_are_what_the_programs_print() {
    let zone = morning_time_zone();
    let world = World::new();
    world.land("Add the queue", &[("src/queue.rs", QUEUE)]);
    let [alice, bob, carol, dan] = ["alice", "bob", "carol", "dan"].map(|name| world.person(name));
    let logged = QUEUE.replace("disk.write(job)?", "disk.write(job).inspect_err(log)?");
    push_work(&bob, "PROJ-14-log-errors", &[("src/queue.rs", &logged)], "Log failed writes", 3);
    push_work(&carol, "PROJ-9-csv", &[("src/export.rs", "x"), ("docs/guide.md", "x")], "Export as CSV", 1);
    carol.abcd("reserve --lease 6h --note 'in review'").ok();
    dan.sh("git switch -qc 57-login && echo x >src/login.rs && git add . && git abcd reserve --lease 4h").ok();
    alice.git("switch -qc PROJ-12-retry");
    alice.write("src/queue.rs", &QUEUE.replace("disk.write(job)?", "retry(3, || disk.write(&job))?"));
    alice.abcd("reserve").ok();

    let alice = alice.with("TZ", &zone);
    let age = regex::Regex::new("[0-9]+s ago").unwrap();
    for (name, command) in [("board", "git abcd"), ("conflicts", "git abcd conflicts --diff")] {
        let screen = format!("$ {command}\n{}", on_colour_terminal(&alice, 100, command).stdout);
        let screen = age.replace_all(&screen, "0s ago");
        assert!(screen.contains("PROJ-14"), "{screen}");
        let picture =
            anstyle_svg::Term::new().palette(anstyle_svg::WIN10_CONSOLE).min_width_px(880).render_svg(&screen);
        // Dim text is too faint to read otherwise.
        let picture = picture.replace("opacity: 0.4", "opacity: 0.7");
        let file = in_repository(&format!("docs/pictures/{name}.svg"));
        if std::env::var_os("TRYCMD").is_some_and(|mode| mode == "overwrite") {
            std::fs::write(&file, &picture).unwrap();
        }
        assert!(
            std::fs::read_to_string(file).unwrap() == picture,
            "run `TRYCMD=overwrite cargo test manual`:\n{screen}"
        );
    }
}
