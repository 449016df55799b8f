//! Finding and parsing the team file: `.abcdconfig` on the default branch, which holds the settings that a team shares.

use crate::error::{Code, Error, Result};
use crate::git::{Config, Repo};
use crate::object::{Kind, Object};
use crate::rules::data::branch::is_branch_name;
use crate::sys::files;
use crate::text::decode;

pub const TEAM_FILE: &str = ".abcdconfig";
/// The size in bytes of the largest file that is read from the default branch.
pub const FILE_LIMIT: usize = 1 << 20;
/// The file in the clone's shared state that `install --solo` writes. It stands in for a team file until there is one.
pub const SOLO_FILE: &str = "solo-config";

const DEFAULT_BRANCH_KEY: &str = "abcd.defaultbranch";
/// The file in git's directory that holds the last text that was parsed, and the result.
const PARSED_FILE: &str = "abcd-team-v1.json";

/// The team file, as the last fetch brought it.
pub struct TeamFile {
    /// How messages name the file, such as `.abcdconfig on origin/main`.
    pub name: String,
    /// The remote's own default branch, if it has a team file too and `abcd.defaultBranch` names another branch.
    pub led_from: Option<String>,
    /// The settings. A syntax error discards all of them, because half a list of patterns is worse than none.
    pub config: Result<Config>,
    /// Whether this is [`SOLO_FILE`], and the team has no file.
    pub is_solo: bool,
}

impl TeamFile {
    /// Finds the team's file, or else the one that `install --solo` wrote.
    pub fn find(repo: &Repo) -> Result<Option<Self>> {
        if let Some(file) = Self::on_default_branch(repo)? {
            return Ok(Some(file));
        }
        let bytes = files::read(&repo.shared_state().join(SOLO_FILE))?;
        let file = bytes.map(|bytes| Self::of(repo, format!(".git/abcd/{SOLO_FILE}"), Some(bytes))).transpose()?;
        Ok(file.map(|file| Self { is_solo: true, ..file }))
    }

    /// Finds the team file on the branch that the team merges into.
    ///
    /// That is usually the remote's own default branch. Git config, or the team file on that branch, can name another
    /// branch with `abcd.defaultBranch`. The other branch's file is then used if it has one.
    fn on_default_branch(repo: &Repo) -> Result<Option<Self>> {
        let remote_default = repo.remote_default()?;
        let first = match &remote_default {
            Some(branch) => Self::on(repo, branch)?,
            None => None,
        };
        let named_by_team = first.as_ref().and_then(|file| file.config.as_ref().ok()?.get(DEFAULT_BRANCH_KEY));
        let named = repo.config()?.get(DEFAULT_BRANCH_KEY).or(named_by_team);
        let Some(chosen) = named.map(str::to_owned) else { return Ok(first) };
        if remote_default.as_ref() == Some(&chosen) || !is_branch_name(&chosen) {
            return Ok(first);
        }

        let led_from = remote_default.filter(|_| first.is_some());
        let mut second = Self::on(repo, &chosen)?;
        if let Some(Self { config: Ok(config), .. }) = &mut second {
            // The second file cannot send us on to a third branch.
            config.set(DEFAULT_BRANCH_KEY, &chosen);
        }
        Ok(second.or(first).map(|file| Self { led_from, ..file }))
    }

    /// Reads the team file of one branch of the remote. Returns `None` if there is no such branch or file.
    fn on(repo: &Repo, branch: &str) -> Result<Option<Self>> {
        let remote = repo.remote()?;
        let Some(object) = read_at(repo, &repo.target_ref(branch)?)? else { return Ok(None) };
        let place = if repo.is_local_only()? { branch.to_owned() } else { format!("{remote}/{branch}") };
        Self::of(repo, format!("{TEAM_FILE} on {place}"), object.data_if(Kind::Blob)).map(Some)
    }

    /// Parses a team file. It has no `bytes` if it is too large, or is no file.
    fn of(repo: &Repo, name: String, bytes: Option<Vec<u8>>) -> Result<Self> {
        let unusable = |why: String| {
            let hint = format!("correct it; `git config --file {TEAM_FILE} --list` shows how git reads it");
            Error::new(Code::BadConfig, format!("{name} is ignored: {why}"), hint)
        };
        let config = match bytes {
            Some(bytes) => {
                // Text pasted from a browser has no-break spaces, which git does not take for spaces.
                let text = decode(&bytes).replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
                parse(repo, &text)?.map_err(|line| unusable(format!("line {line} is not in git's config syntax")))
            }
            None => Err(unusable("it is not a file of up to 1 MiB".to_owned())),
        };
        Ok(Self { name, led_from: None, config, is_solo: false })
    }
}

/// Returns the object at the team file's path in the commit that `ref_name` points to.
fn read_at(repo: &Repo, ref_name: &str) -> Result<Option<Object>> {
    let Some(commit_id) = repo.resolve(ref_name)? else { return Ok(None) };
    let Some(commit) = repo.commit(commit_id)? else { return Ok(None) };
    let Some(file_id) = repo.find(commit.tree, TEAM_FILE)? else { return Ok(None) };
    repo.object(file_id, FILE_LIMIT)
}

/// Has git parse `text`. The inner error is the number of a line with a syntax error.
///
/// The edit hook runs before every edit, and starting git is much of its time. So the result is saved together with the
/// whole text, and is used again for as long as the text is the same.
fn parse(repo: &Repo, text: &str) -> Result<std::result::Result<Config, String>> {
    let path = repo.git_dir.join(PARSED_FILE);
    let saved = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<(String, Config)>(&bytes).ok());
    if let Some((saved_text, config)) = saved
        && saved_text == text
    {
        return Ok(Ok(config));
    }
    let parsed = Config::parse_text(repo.runner(), text)?;
    if let Ok(config) = &parsed {
        // If the result cannot be saved, the next command is only slower.
        let _ = files::replace(&path, serde_json::json!((text, config)).to_string().as_bytes(), files::PRIVATE);
    }
    Ok(parsed)
}
