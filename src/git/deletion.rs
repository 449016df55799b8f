//! Deleting many branches in one push, each only if it has not moved.
//!
//! Git compares each ref that a push names, and each lease that it is given, with every ref of the remote in six
//! spellings: 70 ms a branch among 50,000. A pattern is compared once, and a lease that comes from a tracking ref not at
//! all. The real tracking refs will not do, since any fetch may move them to a live hold. So the push goes to a
//! stand-in for the remote, whose tracking refs are the tips that were judged.

use super::config::Config;
use super::network::{Network, Pushed};
use super::remote::Remote;
use crate::error::Result;
use crate::object::ObjectId;
use crate::sys::files;

const STAND_IN: &str = "abcd-sweep";
/// The keys of a remote that say how to reach it.
const REACHING: [&str; 7] = ["url", "pushurl", "uploadpack", "receivepack", "proxy", "proxyauthmethod", "vcs"];

impl Network<'_> {
    /// An `atomic` push is all or none, and spares the remote a rewrite of its packed refs for each branch.
    pub fn delete(&self, branches: &[(String, ObjectId)], atomic: bool) -> Result<Pushed> {
        let (repo, judged) = (self.repo, format!("refs/abcd/{}/spent/", self.remote));
        let edit = |lines: String| repo.git(["update-ref", "--stdin"]).stdin(lines).run();
        let clear =
            || edit(String::from_iter(repo.refs(&judged)?.iter().map(|(name, _)| format!("delete {judged}{name}\n"))));
        clear()?;
        edit(String::from_iter(branches.iter().map(|(name, tip)| format!("update {judged}{name} {tip}\n"))))?;

        // In a private file, since a URL may hold a password.
        let mut text = format!("[remote \"{STAND_IN}\"]\nfetch = \"+refs/heads/*:{judged}*\"\n");
        for key in REACHING {
            for value in repo.config()?.all(&self.remote.key(key)) {
                text += &format!("{key} = {}\n", Config::quote(value));
            }
        }
        let file = files::temporary(&repo.common_dir, text.as_bytes())?;

        // With nothing at its source, a pattern prunes. Any longer name that it matches has no lease, and is kept.
        let patterns =
            branches.iter().map(|(name, _)| format!("refs/abcd/nothing/*{name}:{}", Remote::head(&format!("*{name}"))));
        let git = repo
            .gate_alone(self.push_command(1))?
            .env("ABCD_STAND_IN", file.path())
            .setting_from_env("include.path", "ABCD_STAND_IN");
        let git =
            git.args(["--prune", "--force-with-lease", "--no-force-if-includes"]).args(atomic.then_some("--atomic"));
        let finished = self.call(git.arg(STAND_IN).args(patterns), Some(self.timeout()));
        clear()?;
        Ok(self.outcome(finished?))
    }
}
