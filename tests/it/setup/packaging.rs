//! `install.sh`, and the man pages and completions that it puts in place.

use std::path::Path;

use super::without_programs;
use crate::world::{ABCD, World};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/install.sh");

#[test]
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
