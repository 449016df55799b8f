//! One OpenSSH connection for all of a command's calls to the remote. The handshake takes most of a call's time.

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

/// A connection for one command is closed when that command ends. This time only limits a leak.
const LONGEST_COMMAND: Duration = Duration::from_secs(24 * 60 * 60);
/// How long `ssh -G` may take. It only reads ssh's config.
const LOCAL_LIMIT: Duration = Duration::from_secs(5);

/// How long ssh connections are shared.
#[derive(Clone, Copy, PartialEq)]
pub enum ConnectionSharing {
    Off,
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
    kept_for: Option<Duration>,
    /// This is set once the server has turned out to allow only one session on a connection.
    is_given_up: AtomicBool,
    _janitor: Option<Janitor>,
}

/// The connections that this process has open, by the URLs of their remote. A lane's repository finds its opener's here.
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
        Ok(self.connection.get_or_try_init(|| self.find_connection(kept_for))?.as_deref())
    }

    fn find_connection(&self, kept_for: Option<Duration>) -> Result<Option<Arc<SharedConnection>>> {
        let urls = self.urls()?;
        let Ok(mut in_use) = IN_USE.lock() else { return Ok(None) };
        in_use.retain(|(_, connection)| connection.strong_count() > 0);
        if let Some(open) = in_use.iter().find(|(known, _)| *known == urls).and_then(|(_, open)| open.upgrade()) {
            return Ok(Some(open));
        }
        let mut destinations = Vec::from_iter(urls.iter().filter_map(|url| destination(url)));
        destinations.dedup();
        // Two names for one host may stand for two keys.
        let [destination] = destinations.as_slice() else { return Ok(None) };
        let connection = SharedConnection::plan(self.runner(), self.config()?, self.top(), destination, kept_for);
        Ok(connection.map(Arc::new).inspect(|connection| in_use.push((urls, Arc::downgrade(connection)))))
    }

    /// Returns the directory that git runs ssh in.
    fn top(&self) -> &Path {
        self.work_tree.as_ref().unwrap_or(&self.git_dir)
    }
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
fn destination(url: &str) -> Option<Vec<String>> {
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

impl SharedConnection {
    /// Prepares a connection, without opening it. Returns `None` unless the person's ssh is OpenSSH, and they have not
    /// set up sharing of their own for this host.
    fn plan(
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
        let command = ssh_command(config);
        // Git itself recognises OpenSSH by `-G`, which prints the settings and makes no connection.
        let line = format!("{command} -G {}", shell_words::join(destination));
        let asked = runner.capture(&runner.program("sh", ["-c", &line]).stdin_null().dir(top), LOCAL_LIMIT);
        let settings = asked.ok().filter(Finished::succeeded)?.stdout;
        let value = |name: &str| settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        if value("controlmaster").is_none() || value("controlpath").is_some_and(|path| path != "none") {
            return None;
        }
        let name = if kept_for.is_some() {
            // A kept connection is found again only by a command that would have made the very same one.
            let identity = format!("{command}\n{settings}\n{:?}", (files::home(), std::env::var_os("SSH_AUTH_SOCK")));
            digest(identity.as_bytes())?.short()
        } else {
            format!("{:012x}", fastrand::u64(..1 << 48))
        };
        let socket_dir = files::socket_dir()?;
        let socket_dir = socket_dir.to_str().filter(|dir| !dir.contains(['%', ' ', '"', '$']))?;
        let socket_stem = format!("{socket_dir}/{name}");
        let janitor = match kept_for {
            Some(_) => None,
            None => Some(Janitor::start(runner.shell(), &closing(&command, "exit"), &socket_stem, top).ok()?),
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
        // Git says this only if the remote never said a word, so nothing was sent and trying again is safe.
        let was_refused = was_open && finished.stderr.contains("Could not read from remote repository");
        if timed_out || was_refused {
            self.close(repo.top());
        }
        if timed_out || !was_refused {
            return Ok(finished);
        }
        let alone = run(git)?;
        self.is_given_up.store(alone.succeeded(), Ordering::SeqCst);
        Ok(alone)
    }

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
        let file =
            files::temporary(Path::new(&self.socket_stem).parent().unwrap_or(&repo.common_dir), text.as_bytes())?;
        let is_special = |c: char| "*?[\\".contains(c);
        let git_dir = repo.git_dir.to_string_lossy().replace(is_special, "?");
        let key = format!("includeIf.gitdir:{git_dir}.path");
        run(git.env("ABCD_SSH_CONFIG", file.path()).setting_from_env(&key, "ABCD_SSH_CONFIG"))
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
        let script = closing(&self.command, if self.kept_for.is_some() { "stop" } else { "exit" });
        let command = self.runner.program("sh", ["-c", &script, &self.socket_stem]).dir(top);
        let _ = command.stdin_null().stdout_null().stderr_null().unchecked().run();
    }
}

/// Returns shell code that sends `order` to each connection whose socket path starts with `$0`, and removes the socket.
fn closing(command: &str, order: &str) -> String {
    format!(
        "ask() {{ {command} \"$@\"\n}}; for socket in \"$0\"*; do [ -S \"$socket\" ] && ask -S \"$socket\" -O {order} host; rm -f \"$socket\"; done"
    )
}
