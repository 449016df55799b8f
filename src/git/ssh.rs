//! Sharing one OpenSSH connection among all of a command's calls to the remote, because the handshake takes most of a
//! call's time.
//!
//! This uses OpenSSH's `ControlMaster`. The first call leaves a master process behind, and later calls reach it through
//! a socket.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::command::Git;
use super::config::Config;
use super::native::digest;
use super::repo::Repo;
use super::runner::Runner;
use crate::error::Result;
use crate::sys::files;
use crate::sys::process::{Finished, Janitor};

/// How long an idle connection for one command stays open. It is closed when the command ends, so this only limits a
/// leak.
const LONGEST_COMMAND: Duration = Duration::from_secs(24 * 60 * 60);
/// How long an ssh command that makes no connection may take, such as `ssh -G`.
pub(super) const SSH_CONFIG_TIMEOUT: Duration = Duration::from_secs(5);

/// How long ssh connections are shared.
#[derive(Clone, Copy, PartialEq)]
pub enum ConnectionSharing {
    /// Every call makes a connection of its own.
    Off,
    /// The connection is closed when this command ends.
    ForThisCommand,
    /// The connection stays open this long after its last use, so that later commands can use it too.
    KeptFor(Duration),
}

/// An OpenSSH control master, which is opened by the first call that uses it.
pub struct SharedConnection {
    runner: Runner,
    /// The person's own ssh command, as a shell line.
    command: String,
    /// The host as the remote's URL spells it, which may be an alias in ssh's config.
    host: String,
    /// The start of the socket's path. Ssh adds a hash of the host, port and user.
    socket_stem: String,
    /// How long the connection stays open after its last use. If this is `None`, it closes with the command.
    kept_for: Option<Duration>,
    /// This is set once the server has turned out to allow only one session on a connection.
    is_given_up: AtomicBool,
    /// Closes a connection that is not kept, even if this process is killed.
    _janitor: Option<Janitor>,
}

/// The connections that this process has open, each with the URLs of its remote. This lets two [`Repo`]s share one,
/// such as a lane and the worktree that the lane was opened from.
static IN_USE: Mutex<Vec<(Vec<String>, Weak<SharedConnection>)>> = Mutex::new(Vec::new());

impl Repo {
    /// Lists the URL that fetches go to, and then the URLs that pushes go to, after the user's rewrite rules.
    fn urls(&self) -> Result<Vec<String>> {
        let config = self.config()?;
        let remote = self.remote()?;
        let resolved = |url: &str| {
            let url = url.trim_start_matches("abcd::");
            config.rewritten(url, "insteadof").unwrap_or_else(|| url.to_owned())
        };
        let fetch_url = config.all(&remote.key("url")).next().unwrap_or_default();
        let push_urls = Vec::from_iter(config.all(&remote.key("pushurl")));
        let mut urls = vec![resolved(fetch_url)];
        urls.extend(push_urls.iter().map(|url| resolved(url)));
        // Git applies `pushInsteadOf` only to a remote with no push URL. The guard's push URL does not count as one.
        if push_urls.iter().all(|url| url.starts_with("abcd::")) {
            urls.extend(config.rewritten(fetch_url, "pushinsteadof"));
        }
        Ok(urls)
    }

    /// Returns the connection that calls to the remote share, if they can share one.
    pub(super) fn shared_connection(&self, sharing: ConnectionSharing) -> Result<Option<&SharedConnection>> {
        let kept_for = match sharing {
            ConnectionSharing::Off => return Ok(None),
            ConnectionSharing::ForThisCommand => None,
            ConnectionSharing::KeptFor(length) => Some(length),
        };
        let connection = self.connection.get_or_try_init(|| self.find_connection(kept_for))?;
        Ok(connection.as_deref())
    }

    /// Returns the connection that this process already has for the remote's URLs, or else prepares a new one.
    fn find_connection(&self, kept_for: Option<Duration>) -> Result<Option<Arc<SharedConnection>>> {
        let urls = self.urls()?;
        let Ok(mut in_use) = IN_USE.lock() else { return Ok(None) };
        in_use.retain(|(_, connection)| connection.strong_count() > 0);
        if let Some((_, existing)) = in_use.iter().find(|(known_urls, _)| *known_urls == urls)
            && let Some(existing) = existing.upgrade()
        {
            return Ok(Some(existing));
        }

        let mut destinations = Vec::from_iter(urls.iter().filter_map(|url| destination(url)));
        destinations.dedup();
        // Nothing is shared if the URLs spell the host in two ways, because each spelling may use a different key.
        let [destination] = destinations.as_slice() else { return Ok(None) };
        let prepared =
            SharedConnection::prepare(self.runner(), self.config()?, self.top_or_git_dir(), destination, kept_for);
        let Some(connection) = prepared.map(Arc::new) else { return Ok(None) };
        in_use.push((urls, Arc::downgrade(&connection)));
        Ok(Some(connection))
    }
}

/// Returns the shell line that git would run for ssh. The places are tried in git's own order.
pub(super) fn ssh_command(config: &Config) -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if let Some(command) = variable("GIT_SSH_COMMAND") {
        return command;
    }
    if let Some(command) = config.get("core.sshcommand") {
        return command.to_owned();
    }
    match variable("GIT_SSH") {
        Some(program) => shell_words::quote(&program).into_owned(),
        None => "ssh".to_owned(),
    }
}

/// Returns the arguments by which git tells ssh where to connect, or `None` if `url` is not an ssh URL. For example,
/// `ssh://git@host:22/repo` gives `-p 22 git@host`.
fn destination(url: &str) -> Option<Vec<String>> {
    let mut args = Vec::new();
    let host = if let Some((scheme, rest)) = url.split_once("://") {
        if !scheme.contains("ssh") {
            return None;
        }
        let authority = rest.split('/').next()?;
        match authority.rsplit_once(':') {
            Some((host, port)) if port.parse::<u16>().is_ok() => {
                args.extend(["-p".to_owned(), port.to_owned()]);
                host
            }
            _ => authority,
        }
    } else {
        let (host, path) = url.split_once(':')?;
        // This rules out a local path, a host in brackets, and a remote helper's `transport::address`.
        if host.contains(['/', '[']) || path.starts_with(':') {
            return None;
        }
        host
    };
    let host = host.replace(['[', ']'], "");
    // Ssh would take such a host for an option.
    if host.starts_with('-') {
        return None;
    }
    args.push(host);
    Some(args)
}

/// Returns ssh's settings for a destination, as `ssh -G` prints them, if its connections may be shared. They may be if
/// `command` is OpenSSH, and the person has not set up sharing of their own for that host.
fn settings_if_shareable(runner: &Runner, command: &str, destination: &[String], top: &Path) -> Option<String> {
    // Git itself recognises OpenSSH by `-G`, which makes no connection.
    let script = format!("{command} -G {}", shell_words::join(destination));
    let query = runner.program("sh", ["-c", &script]).stdin_null().dir(top);
    let finished = runner.capture(&query, SSH_CONFIG_TIMEOUT).ok()?;
    if !finished.succeeded() {
        return None;
    }
    let settings = finished.stdout;
    let value_of = |name: &str| settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let is_openssh = value_of("controlmaster").is_some();
    let has_own_sharing = value_of("controlpath").is_some_and(|path| path != "none");
    (is_openssh && !has_own_sharing).then_some(settings)
}

impl SharedConnection {
    /// Prepares a connection, without opening it. Returns `None` unless the person's ssh is OpenSSH, and they have not
    /// set up sharing of their own for this host.
    fn prepare(
        runner: &Runner,
        config: &Config,
        top: &Path,
        destination: &[String],
        kept_for: Option<Duration>,
    ) -> Option<Self> {
        let variant = std::env::var("GIT_SSH_VARIANT").ok().or(config.get("ssh.variant").map(str::to_owned));
        if variant.is_some_and(|variant| !["ssh", "auto"].contains(&variant.as_str())) {
            return None;
        }
        let socket_dir = files::socket_dir()?;
        let command = ssh_command(config);
        let settings = settings_if_shareable(runner, &command, destination, top)?;
        let socket_name = if kept_for.is_some() {
            // A kept connection is found again only by a command that would have made the very same one.
            let identity = format!("{command}\n{settings}\n{:?}", (files::home(), std::env::var_os("SSH_AUTH_SOCK")));
            digest(identity.as_bytes())?.short()
        } else {
            format!("{:012x}", fastrand::u64(..1 << 48))
        };
        // Ssh gives these characters a special meaning in `ControlPath`.
        let socket_dir = socket_dir.to_str().filter(|dir| !dir.contains(['%', ' ', '"', '$']))?;
        let socket_stem = format!("{socket_dir}/{socket_name}");
        let janitor = match kept_for {
            Some(_) => None,
            None => Some(Janitor::start(runner.shell(), &closing_script(&command, "exit"), &socket_stem, top).ok()?),
        };
        Some(Self {
            runner: runner.clone(),
            command,
            host: destination.last()?.clone(),
            socket_stem,
            kept_for,
            is_given_up: AtomicBool::new(false),
            _janitor: janitor,
        })
    }

    /// Runs a git command over this connection, by way of `run`. If the server refuses a second session on it, the
    /// command is run again on a connection of its own.
    pub(super) fn call(&self, repo: &Repo, git: Git, run: impl Fn(Git) -> Result<Finished>) -> Result<Finished> {
        if self.is_given_up.load(Ordering::SeqCst) {
            return run(git);
        }
        let was_open = self.is_open();
        let finished = self.run_shared(repo, git.clone(), &run)?;
        let timed_out = finished.status.is_none();
        // Git says this only if the remote never answered at all, so nothing was sent and trying again is safe. A hook
        // on the server can print the same words about some other repository, during a push that succeeds.
        let was_refused =
            was_open && !finished.succeeded() && finished.stderr.contains("Could not read from remote repository");
        if timed_out || was_refused {
            self.close(repo.top_or_git_dir());
        }
        if timed_out || !was_refused {
            return Ok(finished);
        }
        // If the command works without sharing, then sharing was the problem, and is not tried again.
        let unshared = run(git)?;
        self.is_given_up.store(unshared.succeeded(), Ordering::SeqCst);
        Ok(unshared)
    }

    /// Whether a master process has made its socket.
    fn is_open(&self) -> bool {
        let dir = PathBuf::from(&self.socket_stem).with_file_name("");
        files::entries(&dir).iter().any(|socket| socket.to_string_lossy().starts_with(&self.socket_stem))
    }

    /// Runs a git command with an ssh command that uses this connection.
    ///
    /// The user's hooks inherit that ssh command, and a hook may need another key for the same server. So the command
    /// is given at the same level as the person's own: in the environment only if theirs is, and otherwise as config
    /// for this one repository. A hook that has its own `core.sshCommand` then keeps it.
    fn run_shared(&self, repo: &Repo, git: Git, run: impl Fn(Git) -> Result<Finished>) -> Result<Finished> {
        let command = self.sharing_command();
        if std::env::var_os("GIT_SSH_COMMAND").is_some() {
            return run(git.env("GIT_SSH_COMMAND", command).env("GIT_SSH_VARIANT", "ssh"));
        }
        let text = format!("[core]\nsshCommand = {}\n[ssh]\nvariant = ssh\n", Config::quote(&command));
        let socket_dir = Path::new(&self.socket_stem).parent().unwrap_or(&repo.common_dir);
        let config_file = files::temporary(socket_dir, text.as_bytes())?;
        // The condition is a glob, so each special character of the path becomes `?`, which matches any character.
        let git_dir_glob = git.git_dir().unwrap_or(&repo.git_dir).to_string_lossy().replace(['*', '?', '[', '\\'], "?");
        let key = format!("includeIf.gitdir:{git_dir_glob}.path");
        run(git.env("ABCD_SSH_CONFIG", config_file.path()).setting_from_env(&key, "ABCD_SSH_CONFIG"))
    }

    /// Returns shell code that runs the person's ssh command, and shares the connection only for the remote's own host.
    /// A second alias for that server may stand for another key, and ssh's own name for the socket ignores that.
    fn sharing_command(&self) -> String {
        let control_path = format!("ControlPath={}%C", self.socket_stem);
        let seconds = self.kept_for.unwrap_or(LONGEST_COMMAND).as_secs();
        // With `ServerAliveInterval`, ssh notices a connection that sleep or a change of network has killed.
        let options = format!(
            "-o ControlMaster=auto -o {} -o ControlPersist={seconds} -o ServerAliveInterval=10",
            shell_words::quote(&control_path)
        );
        let host = shell_words::quote(&self.host);
        let add_options = format!(r#"case " $* " in *" "{host}" "*) set -- {options} "$@";; esac"#);
        format!("abcd_ssh() {{ {add_options}; {} \"$@\"\n}}; abcd_ssh", self.command)
    }

    /// Makes the next call open a new connection. A kept connection may be carrying another command's call, so it is
    /// only told to accept no more.
    fn close(&self, top: &Path) {
        let control_command = if self.kept_for.is_some() { "stop" } else { "exit" };
        let script = closing_script(&self.command, control_command);
        let command = self.runner.program("sh", ["-c", &script, &self.socket_stem]).dir(top);
        let _ = self.runner.capture(&command.stdin_null(), SSH_CONFIG_TIMEOUT);
    }
}

/// Returns shell code that runs `ssh -O <control_command>` on each socket whose path starts with `$0`, and then removes
/// the socket. `ssh` is the person's ssh command.
fn closing_script(ssh: &str, control_command: &str) -> String {
    format!(
        "ask() {{ {ssh} \"$@\"\n}}; for socket in \"$0\"*; do [ -S \"$socket\" ] && ask -S \"$socket\" -O {control_command} host; rm -f \"$socket\"; done"
    )
}
