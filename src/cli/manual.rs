//! Man pages and shell completions, made from the definitions of the command line.

use std::collections::BTreeSet;
use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::args::Cli;
use crate::error::{OnFile, Result};
use crate::sys::files;

/// Git's own bash completion calls `_git_abcd` for `git abcd`, with the word `git` still in front.
const BASH_BRIDGE: &str = r#"
_git-abcd_with_ids() {
    _git__abcd "$@"
    local word option=
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0
        [[ $word != -* ]] || option=$word
    done
    if [[ $option != --retry && (" TAKING_SEVERAL " == *" $option "* || " TAKING_VALUES " == *" $3 "*) ]]; then
        return 0
    fi
    if [[ $2 != -* && ($COMP_CWORD == 1 || " TAKING_IDS " == *" ${COMP_WORDS[1]} "* || $option == --retry) ]]; then
        COMPREPLY+=($(compgen -W "$(git-abcd ids 2>/dev/null)" -- "$2"))
    fi
}
complete -F _git-abcd_with_ids -o bashdefault -o default git-abcd

_git_abcd() {
    local skip=${__git_cmd_idx:-1}
    local COMP_WORDS=(git-abcd "${COMP_WORDS[@]:skip+1}") COMP_CWORD=$((COMP_CWORD - skip))
    _git-abcd_with_ids git-abcd "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"
}
"#;
const FISH_IDS: &str = r#"
complete -c git-abcd -n "__fish_use_subcommand; or __fish_seen_subcommand_from TAKING_IDS" -a "(git-abcd ids 2>/dev/null)"
"#;
const ZSH_IDS: &str = r#"
_git-abcd_ids() {
    compadd "$@" -- ${(f)"$(git-abcd ids 2>/dev/null)"}
}
"#;
const TAKING_IDS: &str = "reserve log run fence build implement";

/// The command line as it is completed. Zsh would take the command for the optional id before it, and
/// the generators offer hidden commands too.
fn completed() -> Command {
    let cli = Cli::command();
    Command::new("git-abcd")
        .version(env!("CARGO_PKG_VERSION"))
        .disable_help_subcommand(true)
        .args(cli.get_arguments().filter(|arg| !arg.is_positional()))
        .subcommands(cli.get_subcommands().filter(|command| !command.is_hide_set()))
}

/// The options, of any command, that can take so many values.
fn options_taking(command: &Command, values: usize) -> BTreeSet<String> {
    let own =
        command.get_arguments().filter(|arg| arg.get_num_args().is_some_and(|range| range.max_values() >= values));
    let below = command.get_subcommands().flat_map(|command| options_taking(command, values));
    own.filter_map(|arg| Some(format!("--{}", arg.get_long()?))).chain(below).collect()
}

fn write_pages(command: &Command, dir: &Path) -> Result<()> {
    let (page, mut roff) = (clap_mangen::Man::new(command.clone()), Vec::new());
    let path = dir.join(page.get_filename());
    page.render(&mut roff).on_file("write", &path)?;
    let roff = ["Example", "Examples"].iter().fold(String::from_utf8_lossy(&roff).into_owned(), |roff, label| {
        roff.replace(&format!(".SH EXTRA\n{label}:\n"), ".SH EXAMPLES\n.nf\n")
    });
    files::replace(&path, roff.as_bytes(), 0o644)?;
    command.get_subcommands().filter(|command| !command.is_hide_set()).try_for_each(|command| write_pages(command, dir))
}

pub fn generate(prefix: &Path) -> Result<()> {
    let mut cli = Cli::command();
    cli.build();
    write_pages(&cli, &prefix.join("share/man/man1"))?;
    let listed = |values| Vec::from_iter(options_taking(&cli, values)).join(" ");
    let bash_bridge = &BASH_BRIDGE.replace("TAKING_VALUES", &listed(1)).replace("TAKING_SEVERAL", &listed(2));
    for (shell, path, ending) in [
        (Shell::Bash, "share/bash-completion/completions/git-abcd", bash_bridge.as_str()),
        (Shell::Zsh, "share/zsh/site-functions/_git-abcd", ""),
        (Shell::Fish, "share/fish/vendor_completions.d/git-abcd.fish", FISH_IDS),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut completed(), "git-abcd", &mut script);
        // For bash, clap_complete spells the hyphen in the program's name in two ways that then never match.
        let script = String::from_utf8_lossy(&script).replace("git__subcmd__abcd", "git__abcd");
        // With two colons, zsh offers no option after an id.
        let script = script.replace("\n'*::", "\n'*:");
        let offer_ids = |line: &str| {
            let takes_id =
                ["'*:ids -- ", "'::id -- ", "':id -- ", "'*--retry="].iter().any(|start| line.starts_with(start));
            format!("{}\n", if takes_id { line.replace(":_default'", ":_git-abcd_ids'") } else { line.to_owned() })
        };
        let script = String::from_iter(script.lines().map(offer_ids)).replacen(
            "\nautoload -U is-at-least\n",
            &format!("\nautoload -U is-at-least\n{ZSH_IDS}"),
            1,
        );
        files::replace(&prefix.join(path), (script + &ending.replace("TAKING_IDS", TAKING_IDS)).as_bytes(), 0o644)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(command: &mut clap::Command, text: &mut String) {
        let (name, help) = (command.get_bin_name().unwrap().to_owned(), command.render_long_help().to_string());
        assert!(help.contains("Example"), "`{name}` has no example");
        let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
        text.push_str(&format!("\n## `{name}`\n\n```text\n{}\n```\n", lines.join("\n")));
        command.get_subcommands_mut().filter(|sub| !sub.is_hide_set()).for_each(|sub| page(sub, text));
    }

    #[test]
    fn the_command_reference_is_the_help() {
        let mut command = Cli::command().term_width(110);
        command.build();
        let mut text =
            "# Commands\n\nThis page is made from the help: `UPDATE_DOCS=1 cargo test --lib reference` rewrites it.\n"
                .to_owned();
        page(&mut command, &mut text);
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &text).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == text, "run `UPDATE_DOCS=1 cargo test --lib reference`");
    }
}
