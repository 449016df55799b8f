//! Deleting many branches in one push, each only if it has not moved.
//!
//! The obvious way is to name each branch with its own `--force-with-lease=<branch>:<tip>`, but that is slow. Git
//! compares each name and each lease with every ref of the remote, in six spellings. With 50,000 refs that takes 70 ms
//! for each branch. A pattern is compared only once, and a lease that git takes from a tracking ref is not compared.
//!
//! So the push uses patterns, and takes its leases from tracking refs. The real tracking refs will not do, because any
//! fetch may move one to a new, live reservation. Instead the push goes to a temporary remote with the same URLs, whose
//! tracking refs are exactly the tips that the caller decided to delete.

use super::config::Config;
use super::network::Network;
use super::push::Pushed;
use super::remote::Remote;
use super::repo::Repo;
use crate::error::Result;
use crate::object::ObjectId;
use crate::sys::files;

/// The name of the temporary remote.
const STAND_IN: &str = "abcd-sweep";
/// The config keys of a remote that say how to connect to it.
const CONNECTION_KEYS: [&str; 7] = ["url", "pushurl", "uploadpack", "receivepack", "proxy", "proxyauthmethod", "vcs"];

impl Network<'_> {
    /// Deletes each of these branches on the remote, if it is still at the given tip.
    ///
    /// An `atomic` push deletes all of them or none. It is also faster, because the remote rewrites its packed refs
    /// once instead of once for each branch.
    pub fn delete(&self, branches: &[(String, ObjectId)], atomic: bool) -> Result<Pushed> {
        let repo = self.repo;
        let tracking_prefix = format!("refs/abcd/{}/spent/", self.remote);
        delete_refs_below(repo, &tracking_prefix)?;
        let updates = branches.iter().map(|(name, tip)| format!("update {tracking_prefix}{name} {tip}\n"));
        update_refs(repo, updates.collect())?;

        // The config goes in a private file and not on the command line, because a URL may contain a password.
        let config_file = files::temporary(&repo.common_dir, self.stand_in_config(&tracking_prefix)?.as_bytes())?;

        // With `--prune`, a pattern that matches no local ref deletes what it matches on the remote. It may match a
        // longer name too, but that branch has no tracking ref to give it a lease, and so it is kept.
        let patterns =
            branches.iter().map(|(name, _)| format!("refs/abcd/nothing/*{name}:{}", Remote::head(&format!("*{name}"))));
        let git = repo
            .with_only_our_check(self.push_command(1))?
            .env("ABCD_STAND_IN", config_file.path())
            .setting_from_env("include.path", "ABCD_STAND_IN")
            .args(["--prune", "--force-with-lease", "--no-force-if-includes"])
            .arg_if(atomic, "--atomic")
            .arg(STAND_IN)
            .args(patterns);
        let finished = self.call(git, Some(self.timeout()));
        delete_refs_below(repo, &tracking_prefix)?;
        Ok(self.push_outcome(finished?))
    }

    /// Returns the text of a config file that defines the temporary remote.
    fn stand_in_config(&self, tracking_prefix: &str) -> Result<String> {
        let mut text = format!("[remote \"{STAND_IN}\"]\nfetch = \"+refs/heads/*:{tracking_prefix}*\"\n");
        for key in CONNECTION_KEYS {
            for value in self.repo.config()?.all(&self.remote.key(key)) {
                text += &format!("{key} = {}\n", Config::quote(value));
            }
        }
        Ok(text)
    }
}

fn delete_refs_below(repo: &Repo, prefix: &str) -> Result<()> {
    let refs = repo.refs(prefix)?;
    update_refs(repo, refs.iter().map(|(name, _)| format!("delete {prefix}{name}\n")).collect())
}

fn update_refs(repo: &Repo, instructions: String) -> Result<()> {
    repo.git(["update-ref", "--stdin"]).stdin(instructions).run()
}
