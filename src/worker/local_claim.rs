//! Local claims, which keep apart the agents that share one checkout and so one copy key.

use std::fs::File;
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};

use crate::claim::data::lease::{self, Lease, Phase, Term, liveness};
use crate::claim::data::record::RecordId;
use crate::error::{Code, Error, OnFile, Result};
use crate::local::{CLAIMS, LocalState};
use crate::sys::deadline::Deadline;
use crate::sys::files::{self, Access, Lock};
use crate::text::{Time, is_printable, moment, quoted};

const LONGEST_NAME: usize = 100;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub struct LocalClaim {
    pub agent: String,
    #[serde(flatten)]
    pub term: Term,
    first_seen: Option<Time>,
    /// Whether it also ends with the processes that lock its agent's file.
    running: bool,
}

/// One record's claim file, with everybody else kept off it.
pub struct ClaimFile<'a> {
    state: &'a LocalState,
    record: &'a RecordId,
    _lock: Lock,
}

fn life_file(agent: &str) -> String {
    format!("git-abcd/running/{}", hex::encode(agent))
}

impl<'a> ClaimFile<'a> {
    pub fn of(state: &'a LocalState, record: &'a RecordId) -> Result<Self> {
        let lock = state.lock(&format!("claim-{record}"), PATIENCE)?;
        Ok(Self { state, record, _lock: lock })
    }

    fn file(&self) -> String {
        format!("{CLAIMS}/{}", self.record)
    }

    /// The claim of `agent`, if it has one. Another agent's that still holds is a refusal.
    fn own(&self, agent: &str, now: Time) -> Result<Option<LocalClaim>> {
        if agent.trim().is_empty() || agent.len() > LONGEST_NAME || !agent.chars().all(is_printable) {
            let rule = format!("give --as a printable name of 1 to {LONGEST_NAME} bytes");
            return Err(Error::usage(format!("{} cannot name an agent", quoted(agent)), rule));
        }
        let Some(mut claim) = self.state.read_json::<LocalClaim>(&self.file())? else { return Ok(None) };
        if claim.agent == agent {
            return Ok(Some(claim));
        }
        if claim.term.is_ahead_of(now) && claim.first_seen.is_none() {
            claim.first_seen = Some(now);
            self.state.write_json(&self.file(), &claim)?;
        }
        let judged = liveness(claim.term, now, claim.first_seen);
        if judged.phase == Phase::Lapsed || (claim.running && self.has_died(&claim.agent)?) {
            return Ok(None);
        }
        let until = if claim.running {
            "it and its command have ended".to_owned()
        } else {
            moment(judged.expiry + if judged.phase == Phase::Grace { lease::GRACE } else { Default::default() }, now)
        };
        let message = format!("{} is claimed in this checkout by {} until {until}", self.record, quoted(&claim.agent));
        Err(Error::new(Code::Claimed, message, "take other work"))
    }

    fn has_died(&self, agent: &str) -> Result<bool> {
        let path = self.state.writable(&life_file(agent))?;
        match Lock::take(&path, Access::Exclusive, Duration::ZERO, &Deadline::default()) {
            Err(busy) if busy.code == Code::Busy => Ok(false),
            lock => lock.and_then(|_| files::remove(&path)).map(|()| true),
        }
    }

    /// Why nobody new could claim the record now. It writes nothing where there is no claim.
    pub fn obstacle(state: &'a LocalState, record: &'a RecordId) -> Result<Option<String>> {
        if state.read(&format!("{CLAIMS}/{record}"))?.is_none() {
            return Ok(None);
        }
        match Self::of(state, record)?.own("git abcd drain", Utc::now()) {
            Err(claimed) if claimed.code == Code::Claimed => Ok(Some(claimed.message)),
            free => free.map(|_| None),
        }
    }

    /// Returns the claim, and whether the agent had one already.
    pub fn take(&self, agent: &str, lease: Lease, running: bool) -> Result<(LocalClaim, bool)> {
        let now = Utc::now();
        let old = self.own(agent, now)?;
        let term = Term::starting(now, lease.length(old.as_ref().map(|old| old.term.length())));
        let claim = LocalClaim { agent: agent.to_owned(), term, first_seen: None, running };
        self.state.write_json(&self.file(), &claim)?;
        Ok((claim, old.is_some()))
    }

    /// Returns whether the agent had a claim.
    pub fn release(&self, agent: &str) -> Result<bool> {
        let not_yours = |cause: Error| match cause.code {
            Code::Claimed => Error::new(
                Code::NotYours,
                cause.message,
                "only that agent can release it; it frees itself when it ends",
            ),
            _ => cause,
        };
        let had = self.own(agent, Utc::now()).map_err(not_yours)?.is_some();
        self.state.remove(&self.file()).map(|()| had)
    }
}

/// The claim of a `run` or a `drain`. A crash frees it, but only once the command has ended too.
pub struct Running<'a> {
    state: &'a LocalState,
    record: RecordId,
    agent: String,
    life: File,
}

impl<'a> Running<'a> {
    pub fn take(state: &'a LocalState, record: &RecordId, verb: &str) -> Result<Self> {
        let agent = format!("git abcd {verb} (process {}, {:04x})", std::process::id(), fastrand::u16(..));
        state.write(&life_file(&agent), "")?;
        let path = state.writable(&life_file(&agent))?;
        let life = File::options().append(true).open(&path).on_file("open", &path)?;
        life.lock().on_file("lock", &path)?;
        let running = Self { state, record: record.clone(), agent, life };
        running.renew().map(|()| running)
    }

    pub fn renew(&self) -> Result<()> {
        ClaimFile::of(self.state, &self.record)?.take(&self.agent, Lease::Exactly(lease::LONGEST), true).map(drop)
    }

    /// A child that is started while this is open shares the lock.
    pub fn inheritable_lock(&self) -> std::io::Result<impl Sized + use<>> {
        files::inheritable(&self.life)
    }
}

impl Drop for Running<'_> {
    /// What cannot be removed is void all the same, once the lock is free.
    fn drop(&mut self) {
        let _ = ClaimFile::of(self.state, &self.record).and_then(|file| file.release(&self.agent));
        let _ = self.state.remove(&life_file(&self.agent));
    }
}
