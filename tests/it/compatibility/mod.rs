//! The current programs beside those of 0.1.0, which `.ci/released` builds.

mod interface;
mod reservations;
mod upgrade;

use std::path::{Path, PathBuf};

use crate::world::{ABCD, Person};

fn released() -> PathBuf {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/released/0.1.0");
    assert!(dir.join("built").exists(), "run .ci/released first");
    dir
}

/// The same person, with 0.1.0 installed in place of the current programs.
fn on_old(person: &Person) -> Person {
    installed(person, &released().join("bin"), "git-abcd 0.1.0")
}

/// The same person, after an upgrade that replaced the programs where they stood.
fn on_current(person: &Person) -> Person {
    installed(person, Path::new(ABCD).parent().unwrap(), concat!("git-abcd ", env!("CARGO_PKG_VERSION")))
}

fn installed(person: &Person, from: &Path, version: &str) -> Person {
    let programs = ["git-abcd", "abcd-pre-push", "git-remote-abcd"].map(|name| from.join(name).display().to_string());
    person.sh(&format!("mkdir -p ~/bin && cp -f {} ~/bin", shell_words::join(programs))).ok();
    let person = Person { program: person.home.join("bin/git-abcd"), ..person.clone() };
    assert_eq!(person.git("abcd --version"), version);
    person
}
