//! `install.sh`, and the man pages and completions that it puts in place.

use std::path::Path;

use super::without_programs;
use crate::world::{ABCD, World};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/install.sh");

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn the_script_installs_everything_under_a_prefix_and_takes_only_that_away() {
    let world = World::new();
    let pat = world.person("pat");
    // The programs under test stand in for a release build, which takes minutes.
    let built = Path::new(ABCD).parent().unwrap().display();
    pat.script(
        "../bin/cargo",
        &format!(r#"mkdir -p "$CARGO_TARGET_DIR" && ln -s '{built}' "$CARGO_TARGET_DIR/release""#),
    );
    let pat = pat.with("CARGO_TARGET_DIR", pat.home.join("target").to_str().unwrap());
    pat.write("my tools/bin/other", "kept\n");
    let listed = || pat.at("my tools").sh("find . -type f | sort").ok();

    pat.run("sh", &[SCRIPT, "--prefix"]).exits(2).says("needs a directory");
    pat.run("sh", &[SCRIPT, "--prefix", "my tools/"]).ok().says("my tools/bin is not on PATH");
    listed().says("bin/git-remote-abcd").says("man1/git-abcd.1").says("git-abcd.fish").never_says("generate");
    assert!(pat.read("my tools/share/man/man1/git-abcd-install.1").contains(".SH EXAMPLES"));
    without_programs(&pat).sh(r#"PATH="$PWD/my tools/bin:$PATH" git abcd install --guard"#).ok();

    pat.run("sh", &[SCRIPT, "--prefix=my tools", "--uninstall"]).ok();
    assert_eq!(listed().stdout, "./bin/other\n");
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_and_their_options() {
    let world = World::empty("");
    world.origin.abcd("generate .").ok();
    let offered = |words: &str| {
        let call = format!(
            ". share/bash-completion/completions/git-abcd; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _git_abcd; echo ${{COMPREPLY[*]}}"
        );
        world.origin.run("bash", &["-c", &call]).ok()
    };
    offered("git abcd ''").says(" doctor").never_says("generate");
    assert_eq!(offered("git abcd install --g").stdout, "--guard\n");
}

#[test]
fn zsh_takes_no_id_for_the_command_or_for_the_end_of_the_options() {
    let world = World::empty("");
    world.origin.abcd("generate .").ok();
    let script = world.origin.read("share/zsh/site-functions/_git-abcd");
    assert!(script.contains("case $line[1] in") && script.contains("'*:ids --"), "{script}");
}

#[test]
fn an_archive_is_installed_only_with_its_checksum() {
    let world = World::empty("");
    let pat = world.person("pat");
    let built = Path::new(ABCD).parent().unwrap().display();
    // Scripts stand in for the programs, which are large.
    for program in ["git-abcd", "abcd-pre-push", "git-remote-abcd"] {
        pat.script(format!("release/bin/{program}"), &format!("exec '{built}/{program}' \"$@\""));
    }
    pat.sh("tar -czf 'a release.tar.gz' release").ok();
    let install = || pat.run("sh", &[SCRIPT, "--from", "a release.tar.gz"]);
    install().exits(2).says("no checksum");
    pat.write("a release.tar.gz.sha256", &format!("{}  a release.tar.gz\n", "0".repeat(64)));
    install().exits(2).says("does not have the checksum");
    assert!(!pat.home.join(".local").exists());
    let sum = <sha2::Sha256 as sha2::Digest>::digest(std::fs::read(pat.dir.join("a release.tar.gz")).unwrap());
    pat.write("a release.tar.gz.sha256", &format!("\u{feff}{}\r\n", hex::encode_upper(sum)));
    install().ok();
    pat.sh("~/.local/bin/git-abcd -V && ls ~/.local/share/man/man1/git-abcd.1").ok();
}

#[test]
#[ignore = "needs man"]
fn doctor_gives_the_command_that_makes_help_work() {
    let world = World::new();
    let pat = super::hooked(&world, "pat");
    pat.sh(&format!("mkdir -p ~/.cargo/bin && ln -s '{ABCD}' ~/.cargo/bin/")).ok();
    let pat = pat.with("PATH", &format!("{}/.cargo/bin:/usr/bin:/bin", pat.home.display()));
    assert_ne!(pat.sh("man -w git-abcd").code, 0);
    let said = pat.abcd("doctor").ok().says("`git abcd generate ~/.cargo && git abcd generate ~/.local`").stdout;
    pat.sh(said.rsplit('`').nth(1).unwrap()).ok().says("wrote the man pages");
    pat.sh("man -w git-abcd git-abcd-reserve").ok();
    pat.abcd("doctor").ok().never_says("--help");
}

#[test]
#[ignore = "needs bash, fish and zsh"]
fn completions_offer_the_ids_in_the_view_and_nothing_that_a_shell_could_run() {
    let world = crate::fixtures::ledger(1);
    for record in ["PROJ-7", "x-$(touch${IFS}ran)"] {
        world.hold(record, "quinn", crate::world::OTHER_COPY, &["a"], -5, 60);
    }
    let pat = world.person("pat");
    pat.abcd("generate ..").ok();
    let bash = |words: &str| {
        let call = format!(
            ". ../share/bash-completion/completions/git-abcd; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _git_abcd; echo ${{COMPREPLY[*]}}"
        );
        pat.run("bash", &["-c", &call]).ok()
    };
    bash("git abcd log ''").says("PROJ-7 iss-1").never_says("x-");
    assert_eq!(bash("git abcd PR").stdout, "PROJ-7\n");
    for words in ["reserve --footprint", "reserve --footprint a", "reserve --lease", "run -- echo"] {
        bash(&format!("git abcd {words} ''")).never_says("PROJ-7");
    }
    for words in ["reserve --changed", "reserve --lease 1h", "drain --retry iss-1"] {
        bash(&format!("git abcd {words} PR")).says("PROJ-7");
    }
    let fish = "source ../share/fish/vendor_completions.d/git-abcd.fish; complete -C 'git-abcd fence '";
    pat.run("fish", &["-c", fish]).ok().says("PROJ-7\n");
    pat.write("../.zshrc", "fpath+=(~/share/zsh/site-functions); autoload compinit; compinit -u; PS1='ready> '\n");
    let zsh = "zmodload zsh/zpty; zpty z zsh -i; zpty -r z seen '*ready> *'; zpty -w z $'git-abcd log PR\\t'; zpty -r z seen '*reserved*'; print -r $seen";
    pat.run("timeout", &["100", "zsh", "-fc", zsh]).ok().says("quinn");
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_can_run_the_check_that_this_repository_offers() {
    let (world, offering) = (World::new(), World::new());
    offering.land("Offer", &[(".pre-commit-hooks.yaml", include_str!("../../../.pre-commit-hooks.yaml"))]);
    world.hold("iss-1", "quinn", crate::world::OTHER_COPY, &["src/a.rs"], -5, 60);
    let (pat, commit) = (world.person("pat"), offering.origin.git("rev-parse main"));
    pat.write(
        ".pre-commit-config.yaml",
        &format!("repos: [{{repo: '{}', rev: '{commit}', hooks: [{{id: git-abcd-check}}]}}]\n", offering.url()),
    );
    pat.sh("pre-commit install && git add -A && git commit -m Check").ok();
    pat.sh("git rm -q src/a.rs && git commit -m Remove").exits(1).says("reserved for iss-1 by quinn");
}
