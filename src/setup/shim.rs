//! The text of the pre-push shim, and of the lines for hooks that are not ours to edit.

use std::path::Path;

use crate::sys::files;

pub const PROGRAM: &str = "abcd-pre-push";
/// Every version of the shim starts its second line with this.
const MARK: &str = "# git-abcd pre-push shim";
/// In the scripts that pre-commit generates.
const PRE_COMMIT: &str = "pre-commit.com";

pub fn is_shim(text: &str) -> bool {
    text.lines().nth(1).is_some_and(|line| line.starts_with(MARK))
}

pub fn is_pre_commit(text: &str) -> bool {
    text.contains(PRE_COMMIT)
}

/// In the shared state: a script that runs the program from where `install` found it.
pub const LAUNCHER: &str = "pre-push";

/// Its path as a word of sh, which is the same on every machine.
pub fn launcher_path() -> String {
    format!(r#""$(git rev-parse --git-common-dir)/abcd/{LAUNCHER}""#)
}

/// Sh that sets `gate`. The program's own place comes first, because desktop clients often run git with a bare PATH.
fn finding(program: &Path, way_out: &str) -> String {
    let quote = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let place =
        match files::home().and_then(|home| Some(program.strip_prefix(home.canonicalize().ok()?).ok()?.to_owned())) {
            Some(below) => format!("\"$HOME\"/{}", quote(&below)),
            None => quote(program),
        };
    format!(
        r#"gate={place}
[ -x "$gate" ] || gate=$(command -v {PROGRAM}) || {{
	echo "error: this push is refused, because {PROGRAM} is no longer installed" >&2
	echo "hint: install git-abcd again; or {way_out}" >&2
	exit 1
}}"#
    )
}

pub fn launcher(program: &Path) -> String {
    let finding = finding(program, "delete $0, and any [hook \\\"abcd\\\"] section in git config");
    format!(
        "#!/bin/sh\n# Written by `git abcd install`, for hooks that it may not edit.\n{finding}\nexec \"$gate\" \"$@\"\n"
    )
}

pub fn text(program: &Path) -> String {
    let finding = finding(program, "delete $0, and rename any pre-push.abcd-kept beside it to pre-push");
    format!(
        r#"#!/bin/sh
{MARK}, version 1. `git abcd uninstall` removes it.
# Your own hook goes in pre-push.abcd-kept: it runs on every push that holds more than reservations.
{finding}
kept="${{0%/*}}/pre-push.abcd-kept"
# Once pre-commit has moved this file aside and calls it, it must not be called back.
if [ -n "${{PRE_COMMIT_RUNNING_LEGACY-}}" ] && grep -qs {PRE_COMMIT} "$kept"; then
	kept="${{0%/*}}/pre-push.legacy.abcd-kept"
fi
[ -x "$kept" ] && exec "$gate" --then "$kept" -- "$@"
# Git LFS would have put its hook here had this file not been in the way. Like that hook, this fails if LFS is set
# up and cannot be found.
for stored in "${{0%/*}}"/../lfs/objects/*; do
	[ -d "$stored" ] && {{ command -v git-lfs || git config filter.lfs.clean; }} >/dev/null &&
		exec "$gate" --then git lfs pre-push -- "$@"
	break
done
exec "$gate" -- "$@"
"#
    )
}

/// Lines for the top of a shell script, which then runs itself again behind the gate. For a
/// colleague without git-abcd they do nothing.
pub fn lines(rerun: &str) -> String {
    lines_if("", rerun)
}

/// The same for a file that every hook sources.
pub fn sourced_lines() -> String {
    lines_if(r#"[ "${0##*/}" = pre-push ] && "#, r#""$0""#)
}

/// Whether a script has the lines in a form that looks for the program on PATH alone.
pub fn has_lines_for_path_alone(script: &str) -> bool {
    script.contains(&format!("command -v {PROGRAM}"))
        && !is_shim(script)
        && !script.contains(&format!("/abcd/{LAUNCHER}"))
}

fn lines_if(condition: &str, rerun: &str) -> String {
    format!(
        r#"    if {condition}[ -z "${{ABCD_GATE_PASSED-}}" ]; then
      abcd_gate={}
      [ -x "$abcd_gate" ] || abcd_gate=$(command -v {PROGRAM}) || true
      [ -z "$abcd_gate" ] || exec "$abcd_gate" --then {rerun} -- "$@"
    fi
    unset ABCD_GATE_PASSED"#,
        launcher_path()
    )
}
