//! The first page of help, which lists the commands in groups. Clap by itself can only give them one heading.

use clap::{Command, CommandFactory};

use super::args::Cli;
use super::output::{BOLD, paint};

/// Each heading, with the commands that go under it.
const GROUPS: [(&str, &[&str]); 4] = [
    ("Every day", &["reserve", "peers", "similar", "conflicts", "plan", "check", "renew", "release", "log", "fence"]),
    ("Setting up", &["demo", "install", "uninstall", "doctor", "settings", "preflight", "mcp", "lsp"]),
    ("In CI", &["merged", "sweep"]),
    ("Lanes, for unattended work", &["run", "build", "implement", "drain"]),
];

/// Returns the definition of the command line, with the grouped help.
pub fn command_line() -> Command {
    let cli = Cli::command();
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (heading, names) in GROUPS {
        template += &format!("\n{}\n", paint(BOLD.underline(), format!("{heading}:")));
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let name = paint(BOLD, format!("{:<9}", command.get_name()));
            template += &format!("  {name}  {}\n", command.get_about().unwrap_or_default());
        }
    }
    template += &format!("\n{}\n{{options}}{{after-help}}", paint(BOLD.underline(), "Options:"));
    cli.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_visible_command_is_in_one_group() {
        let cli = Cli::command();
        let mut visible = Vec::from_iter(cli.get_subcommands().filter(|sub| !sub.is_hide_set()).map(Command::get_name));
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        visible.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, visible);
    }
}
