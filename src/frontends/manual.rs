//! Generating man pages and shell completions from the definition of the command line.

use std::collections::BTreeSet;
use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::args::Cli;
use crate::error::{OnFile, Result};
use crate::sys::files;

/// Bash code that follows the generated script. It completes ids, and defines `_git_abcd`, which git's own completion
/// calls for `git abcd` with the word `git` still in front. The `TAKING_` words are placeholders.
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
/// Fish code that completes ids.
const FISH_IDS: &str = r#"
complete -c git-abcd -n "__fish_use_subcommand; or __fish_seen_subcommand_from TAKING_IDS" -a "(git-abcd ids 2>/dev/null)"
"#;
/// A zsh function that completes ids.
const ZSH_IDS: &str = r#"
_git-abcd_ids() {
    compadd "$@" -- ${(f)"$(git-abcd ids 2>/dev/null)"}
}
"#;
/// The commands after which ids are completed.
const TAKING_IDS: &str = "reserve log run fence build implement";

/// Returns the command line to generate completions from. It leaves out the optional id, because zsh would mistake the
/// command for it. It also leaves out hidden commands, which the generators would offer.
fn command_for_completion() -> Command {
    let cli = Cli::command();
    Command::new("git-abcd")
        .version(env!("CARGO_PKG_VERSION"))
        .disable_help_subcommand(true)
        .args(cli.get_arguments().filter(|arg| !arg.is_positional()))
        .subcommands(cli.get_subcommands().filter(|command| !command.is_hide_set()))
}

/// Returns the long options of `command` and its subcommands that accept at least `values` values.
fn options_taking(command: &Command, values: usize) -> BTreeSet<String> {
    let mut options = BTreeSet::new();
    for arg in command.get_arguments() {
        let takes_enough = arg.get_num_args().is_some_and(|range| range.max_values() >= values);
        if takes_enough && let Some(long) = arg.get_long() {
            options.insert(format!("--{long}"));
        }
    }
    for subcommand in command.get_subcommands() {
        options.extend(options_taking(subcommand, values));
    }
    options
}

/// Writes the man pages of `command` and its visible subcommands into `dir`.
fn write_pages(command: &Command, dir: &Path) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    let path = dir.join(page.get_filename());
    let mut rendered = Vec::new();
    page.render(&mut rendered).on_file("write", &path)?;
    let mut roff = String::from_utf8_lossy(&rendered).into_owned();
    // The generator puts the examples under the heading EXTRA, where man would run their lines together.
    for label in ["Example", "Examples"] {
        roff = roff.replace(&format!(".SH EXTRA\n{label}:\n"), ".SH EXAMPLES\n.nf\n");
    }
    files::replace(&path, roff.as_bytes(), 0o644)?;
    command.get_subcommands().filter(|command| !command.is_hide_set()).try_for_each(|command| write_pages(command, dir))
}

/// Writes the man pages, and the completions for bash, zsh and fish, under `prefix/share`.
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
        let script = completion_script(shell) + &ending.replace("TAKING_IDS", TAKING_IDS);
        files::replace(&prefix.join(path), script.as_bytes(), 0o644)?;
    }
    Ok(())
}

/// Generates the completion script for `shell`, and corrects it. Each correction matches only one shell's syntax.
fn completion_script(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command_for_completion(), "git-abcd", &mut script);
    // For bash, clap_complete spells the hyphen in the program's name in two ways that then never match.
    let script = String::from_utf8_lossy(&script).replace("git__subcmd__abcd", "git__abcd");
    // With two colons, zsh offers no option after an id.
    let script = script.replace("\n'*::", "\n'*:");
    with_zsh_ids(&script)
}

/// Makes a zsh script complete ids wherever an argument takes one.
fn with_zsh_ids(script: &str) -> String {
    let mut patched = String::new();
    for line in script.lines() {
        let takes_id =
            ["'*:ids -- ", "'::id -- ", "':id -- ", "'*--retry="].iter().any(|start| line.starts_with(start));
        if takes_id {
            patched += &line.replace(":_default'", ":_git-abcd_ids'");
        } else {
            patched += line;
        }
        patched.push('\n');
    }
    patched.replacen("\nautoload -U is-at-least\n", &format!("\nautoload -U is-at-least\n{ZSH_IDS}"), 1)
}

#[cfg(test)]
mod tests {
    fn page(command: &mut clap::Command, text: &mut String) {
        let name = command.get_bin_name().unwrap().to_owned();
        let help = command.render_long_help().to_string();
        assert!(help.contains("Example"), "`{name}` has no example");
        let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
        text.push_str(&format!("\n## `{name}`\n\n```text\n{}\n```\n", lines.join("\n")));
        command.get_subcommands_mut().filter(|sub| !sub.is_hide_set()).for_each(|sub| page(sub, text));
    }

    #[test]
    fn the_command_reference_is_the_help() {
        let mut command = crate::frontends::help::command_line().term_width(110);
        command.build();
        let mut text =
            "# Commands\n\nThis page lists every command and flag. `git abcd help reserve`, for example, prints the same text for one command.\n"
                .to_owned();
        page(&mut command, &mut text);
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
        if std::env::var_os("TRYCMD").is_some_and(|mode| mode == "overwrite") {
            std::fs::write(path, &text).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == text, "run `TRYCMD=overwrite cargo test manual`");
    }
}
