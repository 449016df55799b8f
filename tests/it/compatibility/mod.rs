//! What each release stored and documented, under the current programs. `.ci/released` builds the releases.

mod branches_and_agents;
mod interface;
mod reservations;
mod upgrade;

use std::path::{Path, PathBuf};

use crate::world::{ABCD, Person, World};

/// A version of the three programs.
#[derive(Clone, Copy, PartialEq)]
struct Version(&'static str);

const V0_1: Version = Version("0.1.0");
const V0_2: Version = Version("0.2.0");
const V0_3: Version = Version("0.3.0");
const RELEASES: [Version; 3] = [V0_1, V0_2, V0_3];
const CURRENT: Version = Version(env!("CARGO_PKG_VERSION"));

impl Version {
    fn built_in(self) -> PathBuf {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/released").join(self.0);
        assert!(dir.join("built").exists(), "run .ci/released first");
        dir
    }

    /// Returns a page of a release's manual.
    fn page(self, name: &str) -> String {
        std::fs::read_to_string(self.built_in().join("source").join(name)).unwrap()
    }

    /// Returns the same person, after this version has replaced their programs where they stood.
    fn of(self, person: &Person) -> Person {
        let programs = if self == CURRENT { Path::new(ABCD).with_file_name("") } else { self.built_in().join("bin") };
        installed(person, &programs, &format!("git-abcd {}", self.0))
    }
}

/// Runs a story once for each release. It is given the release, which writes, and the current version, which reads.
fn upgrading(releases: &[Version], story: impl Fn(&World, Version, Version)) {
    for &release in releases {
        story(&World::new(), release, CURRENT);
    }
}

fn installed(person: &Person, from: &Path, version: &str) -> Person {
    let programs = ["git-abcd", "abcd-pre-push", "git-remote-abcd"].map(|name| from.join(name).display().to_string());
    person.sh(&format!("mkdir -p ~/bin && cp -f {} ~/bin", shell_words::join(programs))).ok();
    let person = Person { program: person.home.join("bin/git-abcd"), ..person.clone() };
    assert_eq!(person.git("abcd --version"), version);
    person
}
