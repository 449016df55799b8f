//! Remembering what an agent has been told in its session, so that it hears each note only once.

use std::path::PathBuf;

use chrono::{TimeDelta, Utc};

use crate::error::Result;
use crate::git::digest;
use crate::sys::{files, sharing};
use crate::text::Time;
use crate::workspace::{Checkout, NewsFile};

/// How long the notes of a session are kept after it has last been told something.
const KEPT: TimeDelta = TimeDelta::days(7);

/// What one session in one worktree has been told. Each note is an empty file, named for a hash of its topic.
pub struct Told {
    dir: PathBuf,
}

fn sessions_dir(checkout: &Checkout) -> PathBuf {
    checkout.repo.git_dir.join("abcd-told")
}

fn file_name(text: &str) -> String {
    digest(text.as_bytes()).map(|id| id.to_string()).unwrap_or_default()
}

impl Told {
    /// Opens the notes of the session that has this id. For a client that gives no id, a session lasts until the next
    /// one starts.
    pub fn in_session(checkout: &Checkout, session: Option<&str>) -> Self {
        Self { dir: sessions_dir(checkout).join(file_name(session.unwrap_or_default())) }
    }

    /// Starts a session with no notes, and deletes those of old sessions. A client also starts a session when it has
    /// emptied the model's context.
    pub fn start_session(checkout: &Checkout, session: Option<&str>) -> Self {
        let told = Self::in_session(checkout, session);
        let unnamed = Self::in_session(checkout, None);
        for dir in files::entries(&sessions_dir(checkout)) {
            let is_old =
                dir.metadata().and_then(|meta| meta.modified()).is_ok_and(|at| Time::from(at) < Utc::now() - KEPT);
            if is_old || dir == told.dir || dir == unnamed.dir {
                // If this fails, a note is only left unsaid.
                let _ = files::remove_all(&dir);
            }
        }
        told
    }

    /// Returns the file with the news that the session has heard.
    pub fn news(&self) -> NewsFile {
        NewsFile(self.dir.join("news-v1.json"))
    }

    /// Saves a text that the session is to be told later.
    pub fn keep(&self, text: &str) -> Result<()> {
        files::replace(&self.dir.join("later").join(file_name(text)), text.as_bytes(), files::PRIVATE)
    }

    /// Returns the texts that have been saved for later, and forgets them.
    pub fn take_kept(&self) -> Vec<String> {
        let take = |path: PathBuf| std::fs::read_to_string(&path).ok().filter(|_| std::fs::remove_file(&path).is_ok());
        files::entries(&self.dir.join("later")).into_iter().filter_map(take).collect()
    }

    /// Notes that the session is being told about `topic`, and returns whether this is the first time. Of several hooks
    /// that run at once, only one gets true. If the note cannot be saved, every time counts as the first.
    pub fn is_first_time(&self, topic: &str) -> bool {
        let created =
            sharing::create_dirs(&self.dir).and_then(|()| std::fs::File::create_new(self.dir.join(file_name(topic))));
        !created.is_err_and(|cause| cause.kind() == std::io::ErrorKind::AlreadyExists)
    }
}
