//! The first page of help, which lists the commands in groups. Clap by itself can only give them one heading.

use clap::{Command, CommandFactory};

use super::args::Cli;
use super::output::{BOLD, paint};

const FIRST_STEPS: &str = "  git abcd demo                           watch it work, on a temporary remote
  git abcd install --solo --agent claude  for one person with several agents
  git abcd install --team                 for a team
";
/// The commands that most people need. Each is listed with what it does.
const MAIN: [&str; 6] = ["status", "similar", "conflicts", "plan", "reserve", "release"];
/// The other commands, which are only named, under what they are for.
const OTHERS: [(&str, &[&str]); 5] = [
    ("reservations", &["peers", "check", "renew", "log", "fence"]),
    ("set-up", &["demo", "install", "doctor", "settings", "preflight", "uninstall"]),
    ("agents and editors", &["mcp", "lsp"]),
    ("CI", &["merged", "sweep"]),
    ("unattended work", &["run", "build", "implement", "drain"]),
];

/// Returns the definition of the command line, with the grouped help.
pub fn command_line() -> Command {
    let cli = Cli::command();
    let heading = |text: &str| format!("\n{}\n", paint(BOLD.underline(), format!("{text}:")));
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned() + &heading("To start") + FIRST_STEPS;
    template += &heading("Every day");
    for command in MAIN.iter().filter_map(|name| cli.find_subcommand(name)) {
        let name = paint(BOLD, format!("{:<9}", command.get_name()));
        template += &format!("  {name}  {}\n", command.get_about().unwrap_or_default());
    }
    template += &heading("More commands");
    for (purpose, names) in OTHERS {
        template += &format!("  {purpose:<18}  {}\n", paint(BOLD, names.join(", ")));
    }
    cli.help_template(template + &heading("Options") + "{options}{after-help}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_visible_command_is_in_one_group() {
        let cli = Cli::command();
        let mut visible = Vec::from_iter(cli.get_subcommands().filter(|sub| !sub.is_hide_set()).map(Command::get_name));
        let mut grouped = [&MAIN[..], &OTHERS.map(|(_, names)| names).concat()].concat();
        visible.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, visible);
    }
}
