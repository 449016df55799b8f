//! One OpenSSH connection for all of a command's calls to the remote. Its handshake is most of their time.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use duct::Expression;

use super::command::Git;
use super::config::Config;
use super::native::digest;
use crate::sys::files;
use crate::sys::process::{self, Janitor};

/// A connection that is one command's goes when the command does. This only limits a leak.
const LONGEST_COMMAND: Duration = Duration::from_secs(24 * 60 * 60);
const LOCAL_DEADLINE: Duration = Duration::from_secs(5);

pub struct Master {
    /// The person's own, as a shell line.
    command: String,
    /// How each socket's path starts. The rest tells hosts apart, since hooks inherit the command.
    stem: String,
    /// `None` for this command alone.
    keep: Option<Duration>,
    is_given_up: AtomicBool,
    _janitor: Option<Janitor>,
}

/// The line that git would run for ssh, in git's own order.
pub(super) fn ssh_command(config: &Config) -> String {
    let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let program = || set("GIT_SSH").map(|program| shell_words::quote(&program).into_owned());
    set("GIT_SSH_COMMAND")
        .or(config.get("core.sshcommand").map(str::to_owned))
        .or_else(program)
        .unwrap_or_else(|| "ssh".to_owned())
}

/// The arguments by which git names the host of an ssh URL.
pub(super) fn destination(url: &str) -> Option<Vec<String>> {
    let (authority, has_port) = match url.split_once("://") {
        Some((scheme, rest)) => (rest.split('/').next().filter(|_| scheme.contains("ssh"))?, true),
        None => {
            (url.split_once(':').filter(|(host, path)| !host.contains(['/', '[']) && !path.starts_with(':'))?.0, false)
        }
    };
    let port = authority.rsplit_once(':').filter(|(_, port)| has_port && port.parse::<u16>().is_ok());
    let host = port.map_or(authority, |(host, _)| host).replace(['[', ']'], "");
    (!host.starts_with('-'))
        .then(|| port.iter().flat_map(|(_, port)| ["-p".to_owned(), (*port).to_owned()]).chain([host]).collect())
}

fn invocation(command: &str, args: &[String]) -> Expression {
    duct::cmd("sh", [&["-c".to_owned(), format!(r#"{command} "$@""#), "ssh".to_owned()], args].concat()).stdin_null()
}

impl Master {
    /// `None` unless the command is OpenSSH, and the person has no sharing of their own for this host.
    pub(super) fn plan(
        config: &Config,
        top: &std::path::Path,
        destination: &[String],
        keep: Option<Duration>,
    ) -> Option<Self> {
        let variant = std::env::var("GIT_SSH_VARIANT").ok().or(config.get("ssh.variant").map(str::to_owned));
        let command = Some(ssh_command(config))
            .filter(|_| variant.is_none_or(|variant| ["ssh", "auto"].contains(&variant.as_str())))?;
        // It is how git itself tells OpenSSH, and it makes no connection.
        let asked = invocation(&command, &[&["-G".to_owned()], destination].concat()).dir(top);
        let settings = process::capture(&asked, Some(LOCAL_DEADLINE)).ok().filter(process::Finished::succeeded)?.stdout;
        let value = |name: &str| settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        if value("controlmaster").is_none() || value("controlpath").is_some_and(|path| path != "none") {
            return None;
        }
        // A kept connection is found again only by those who would have made the very same one.
        let identity = format!("{command}\n{settings}\n{:?}", (files::home(), std::env::var_os("SSH_AUTH_SOCK")));
        let name = if keep.is_some() {
            digest(identity.as_bytes())?.short()
        } else {
            format!("{:012x}", fastrand::u64(..1 << 48))
        };
        let stem =
            format!("{}/{name}", files::socket_dir()?.to_str().filter(|dir| !dir.contains(['%', ' ', '"', '$']))?);
        let janitor = match keep {
            Some(_) => None,
            None => Some(Janitor::start(&closing(&command, "exit"), &stem, top).ok()?),
        };
        Some(Self { command, stem, keep, is_given_up: AtomicBool::new(false), _janitor: janitor })
    }

    /// Whether a connection is there to be used.
    pub(super) fn is_open(&self) -> bool {
        let dir = PathBuf::from(&self.stem).with_file_name("");
        !self.is_given_up.load(Ordering::SeqCst)
            && files::entries(&dir).iter().any(|socket| socket.to_string_lossy().starts_with(&self.stem))
    }

    pub(super) fn apply(&self, git: Git) -> Git {
        if self.is_given_up.load(Ordering::SeqCst) {
            return git;
        }
        let (path, seconds) = (format!("ControlPath={}%C", self.stem), self.keep.unwrap_or(LONGEST_COMMAND).as_secs());
        // A connection that sleep or a change of network has killed must notice.
        let options = format!(
            "-o ControlMaster=auto -o {} -o ControlPersist={seconds} -o ServerAliveInterval=10",
            shell_words::quote(&path)
        );
        git.env("GIT_SSH_COMMAND", format!("{} {options}", self.command)).env("GIT_SSH_VARIANT", "ssh")
    }

    /// The next call makes a new connection. A kept one may be carrying another command's call, and ends after that.
    pub(super) fn close(&self, top: &std::path::Path) {
        let script = closing(&self.command, if self.keep.is_some() { "stop" } else { "exit" });
        let _ = duct::cmd!("sh", "-c", script, &self.stem)
            .dir(top)
            .stdin_null()
            .stdout_null()
            .stderr_null()
            .unchecked()
            .run();
    }

    /// For a server that takes one session on a connection.
    pub(super) fn give_up(&self) {
        self.is_given_up.store(true, Ordering::SeqCst);
    }
}

/// Sh that gives each connection whose socket starts with `$0` this order.
fn closing(command: &str, order: &str) -> String {
    format!(
        "ask() {{ {command} \"$@\"\n}}; for socket in \"$0\"*; do [ -S \"$socket\" ] && ask -S \"$socket\" -O {order} host; rm -f \"$socket\"; done"
    )
}
