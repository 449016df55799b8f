//! `.abcdconfig` on the default branch: the settings that a team shares.

use crate::claim::data::branch::is_branch_name;
use crate::error::{Code, Error, Result};
use crate::git::{Config, Repo};
use crate::object::Kind;
use crate::sys::files;
use crate::text::decode;

pub const TEAM_FILE: &str = ".abcdconfig";
/// The largest file that is read from the default branch.
pub const FILE_LIMIT: usize = 1 << 20;

pub struct TeamFile {
    /// The file and its branch, as messages name them.
    pub name: String,
    /// The remote's own default branch, where its file led to another.
    pub led_from: Option<String>,
    /// A syntax error discards it whole: half a list of patterns is worse than none.
    pub config: Result<Config>,
}

impl TeamFile {
    /// The file on the branch that the team merges into. The one on the remote's own default branch may say which
    /// that is, and stands in where that has none.
    pub fn find(repo: &Repo) -> Result<Option<Self>> {
        const KEY: &str = "abcd.defaultbranch";
        let own_default = repo.remote_default()?;
        let first = own_default.as_ref().map(|branch| Self::on(repo, branch)).transpose()?.flatten();
        let stated = first.as_ref().and_then(|first| first.config.as_ref().ok()?.get(KEY));
        let Some(chosen) = repo.config()?.get(KEY).or(stated).map(str::to_owned) else { return Ok(first) };
        if own_default.as_ref() == Some(&chosen) || !is_branch_name(&chosen) {
            return Ok(first);
        }
        let led_from = own_default.filter(|_| first.is_some());
        let second = Self::on(repo, &chosen)?.map(|mut second| {
            second.config.iter_mut().for_each(|config| config.set(KEY, &chosen));
            second
        });
        Ok(second.or(first).map(|file| Self { led_from, ..file }))
    }

    fn on(repo: &Repo, branch: &str) -> Result<Option<Self>> {
        let remote = repo.remote()?;
        let name = format!("{TEAM_FILE} on {remote}/{branch}");
        let Some(commit) = repo.resolve(&remote.tracking(branch))?.map(|id| repo.commit(id)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let Some(object) =
            repo.find(commit.tree, TEAM_FILE)?.map(|id| repo.object(id, FILE_LIMIT)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let unusable = |why: String| {
            let hint = format!("correct it; `git config --file {TEAM_FILE} --list` shows how git reads it");
            Error::new(Code::BadConfig, format!("{name} is ignored whole: {why}"), hint)
        };
        let config = match object.data_if(Kind::Blob) {
            // Text pasted from a browser has no-break spaces, which git does not take for spaces.
            Some(bytes) => {
                parse(repo, &decode(&bytes).replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " "))?
                    .map_err(|line| unusable(format!("line {line} is not in git's config syntax")))
            }
            None => Err(unusable("it is not a file of up to 1 MiB".to_owned())),
        };
        Ok(Some(Self { name, led_from: None, config }))
    }
}

/// An agent's hook runs before every edit, so it keeps what git made of the text, and spares itself that git.
fn parse(repo: &Repo, text: &str) -> Result<std::result::Result<Config, String>> {
    if !repo.runner().is_for_agent() {
        return Config::parse_text(repo.runner(), text);
    }
    let path = repo.git_dir.join("abcd-team-v1.json");
    let kept = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<(String, Config)>(&bytes).ok());
    if let Some((_, config)) = kept.filter(|(known, _)| known == text) {
        return Ok(Ok(config));
    }
    let parsed = Config::parse_text(repo.runner(), text)?;
    if let Ok(config) = &parsed {
        // Without it the next hook is only slower.
        let _ = files::replace(&path, serde_json::json!((text, config)).to_string().as_bytes(), files::PRIVATE);
    }
    Ok(parsed)
}
