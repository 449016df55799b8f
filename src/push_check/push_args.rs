//! Reading the command line of `git push`, because git tells a pre-push hook nothing about its flags.

/// Git's own options that are followed by a value, and come before the subcommand.
const GLOBAL_WITH_VALUE: [&str; 7] =
    ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];
/// The long options of `git push` that are followed by a value.
const WITH_VALUE: [&str; 5] = ["repo", "receive-pack", "exec", "push-option", "recurse-submodules"];

/// What the flags of one `git push` ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PushFlags {
    /// Whether nothing is really to be pushed.
    pub is_dry_run: bool,
    /// Whether every local branch is to be pushed, as with `--all` or `--mirror`.
    pub is_every_branch: bool,
    /// Whether git is to print only errors.
    pub is_quiet: bool,
}

impl PushFlags {
    /// Parses the arguments that follow `git`. Returns `None` if they are not those of a push.
    pub fn parse(args: &[&str]) -> Option<Self> {
        let mut args = args.iter().copied();
        loop {
            match args.next()? {
                "push" => break,
                option if GLOBAL_WITH_VALUE.contains(&option) => drop(args.next()),
                option if option.starts_with('-') => {}
                _ => return None,
            }
        }

        let mut flags = Self::default();
        while let Some(arg) = args.next().filter(|arg| !["--", "--end-of-options"].contains(arg)) {
            let takes_next_arg = match (arg.strip_prefix("--"), arg.strip_prefix('-')) {
                (Some(long), _) => flags.read_long(long),
                (None, Some(letters)) => flags.read_short(letters),
                (None, None) => false,
            };
            if takes_next_arg {
                args.next();
            }
        }
        Some(flags)
    }

    /// Reads one long option, and returns whether its value follows. Git takes any abbreviation that is not ambiguous,
    /// and runs no hook after one that is.
    fn read_long(&mut self, option: &str) -> bool {
        let name = option.strip_prefix("no-").unwrap_or(option);
        let is_on = name == option;
        if "dry-run".starts_with(name) {
            self.is_dry_run = is_on;
        } else if ["all", "branches", "mirror"].iter().any(|full| full.starts_with(name)) {
            self.is_every_branch = is_on;
        } else if "quiet".starts_with(name) {
            self.is_quiet = is_on;
        }
        is_on && WITH_VALUE.iter().any(|full| full.starts_with(name))
    }

    /// Reads a cluster of short options such as `-fn`, and returns whether a value follows. Only `-o` has a value,
    /// which may be the rest of the cluster.
    fn read_short(&mut self, letters: &str) -> bool {
        let (switches, value) =
            letters.split_once('o').map_or((letters, None), |(switches, value)| (switches, Some(value)));
        self.is_dry_run |= switches.contains('n');
        self.is_quiet |= switches.contains('q');
        value == Some("")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Option<PushFlags> {
        PushFlags::parse(&Vec::from_iter(line.split(' ')))
    }

    #[test]
    fn a_dry_run_is_recognised_however_it_is_written() {
        for line in [
            "push -n",
            "push origin HEAD --dry-run",
            "push --dry",
            "-C push -c a=b push -fnu",
            "push -no x",
            "push -o x -n",
        ] {
            assert!(parse(line).unwrap().is_dry_run, "{line}");
        }
        for line in [
            "push",
            "push -n --no-dry-run",
            "push -o -n",
            "push -on",
            "push --push-opt -n",
            "push --no-verify",
            "push -- -n",
        ] {
            assert!(!parse(line).unwrap().is_dry_run, "{line}");
        }
    }

    #[test]
    fn every_branch_and_other_commands_are_recognised() {
        assert!(parse("--no-pager push --mirr").unwrap().is_every_branch);
        assert!(!parse("push --atomic origin all").unwrap().is_every_branch);
        assert_eq!(parse("hook run pre-push -- push"), None);
    }
}
