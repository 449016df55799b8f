//! Man pages and shell completions, made from the definitions of the command line.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use super::args::Cli;
use crate::error::{OnFile, Result};
use crate::files;

/// Git's own bash completion calls `_git_abcd` for `git abcd`, with the word `git` still in front.
const BASH_BRIDGE: &str = r#"
_git_abcd() {
    local skip=${__git_cmd_idx:-1}
    local COMP_WORDS=(git-abcd "${COMP_WORDS[@]:skip+1}") COMP_CWORD=$((COMP_CWORD - skip))
    "$(complete -p git-abcd | sed 's/.*-F \([^ ]*\).*/\1/')" git-abcd "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"
}
"#;

pub fn generate(prefix: &Path) -> Result<()> {
    let man = prefix.join("share/man/man1");
    std::fs::create_dir_all(&man)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &man))
        .on_file("write", &man)?;
    for (shell, path, ending) in [
        (Shell::Bash, "share/bash-completion/completions/git-abcd", BASH_BRIDGE),
        (Shell::Zsh, "share/zsh/site-functions/_git-abcd", ""),
        (Shell::Fish, "share/fish/vendor_completions.d/git-abcd.fish", ""),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "git-abcd", &mut script);
        files::replace(&prefix.join(path), &[&script, ending.as_bytes()].concat(), 0o644)?;
    }
    Ok(())
}
