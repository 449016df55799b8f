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

/// How the shim runs the hook that it displaced, or `None` if that hook cannot work under another name.
///
/// Some hooks choose what to do by their own name. A shell script can be sourced under the old one.
pub fn call_of(kept: &str) -> Option<String> {
    let has = |signs: &[&str]| signs.iter().any(|sign| kept.contains(sign));
    if !has(&[
        "basename \"$0\"",
        "basename $0",
        "basename -- \"$0\"",
        "basename \"${0}\"",
        "${0##*/}",
        "basename($0)",
        "basename(__",
        "basename(sys.argv[0])",
        "husky.sh",
    ]) {
        return Some(r#""$kept""#.to_owned());
    }
    let interpreter = kept.lines().next()?.strip_prefix("#!").unwrap_or("sh").trim();
    let is_shell = interpreter.split([' ', '/']).any(|word| ["sh", "bash", "dash"].contains(&word));
    let words = shell_words::join(interpreter.split_whitespace());
    (is_shell && !has(&["readlink", "realpath", "BASH_SOURCE"]))
        .then(|| format!(r#"{words} -c '. "$0.abcd-kept"' "${{0%/*}}/pre-push""#))
}

/// The program's own place comes first, because editors often run git with a bare PATH.
pub fn text(program: &Path, call: &str) -> String {
    let quote = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let place =
        match files::home().and_then(|home| Some(program.strip_prefix(home.canonicalize().ok()?).ok()?.to_owned())) {
            Some(below) => format!("\"$HOME\"/{}", quote(&below)),
            None => quote(program),
        };
    format!(
        r#"#!/bin/sh
{MARK}, version 1. `git abcd uninstall` removes it.
# Your own hook goes in pre-push.abcd-kept: it runs on every push that holds more than reservations.
gate={place}
[ -x "$gate" ] || gate=$(command -v {PROGRAM}) || {{
	echo "error: this push is refused, because {PROGRAM} is no longer installed" >&2
	echo "hint: install git-abcd again; or delete $0, and rename any pre-push.abcd-kept beside it to pre-push" >&2
	exit 1
}}
kept="${{0%/*}}/pre-push.abcd-kept"
# Once pre-commit has moved this file aside and calls it, it must not be called back.
if [ -n "${{PRE_COMMIT_RUNNING_LEGACY-}}" ] && grep -qs {PRE_COMMIT} "$kept"; then
	kept="${{0%/*}}/pre-push.legacy.abcd-kept"
fi
[ -x "$kept" ] && exec "$gate" --then {call} -- "$@"
# Git LFS would have put its hook here had this file not been in the way.
for stored in "${{0%/*}}"/../lfs/objects/*; do
	[ -d "$stored" ] && command -v git-lfs >/dev/null && exec "$gate" --then git lfs pre-push -- "$@"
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

fn lines_if(condition: &str, rerun: &str) -> String {
    format!(
        r#"    if {condition}[ -z "${{ABCD_GATE_PASSED-}}" ] && command -v {PROGRAM} >/dev/null 2>&1; then
      exec {PROGRAM} --then {rerun} -- "$@"
    fi
    unset ABCD_GATE_PASSED"#
    )
}
