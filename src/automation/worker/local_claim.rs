//! Local claims, which keep two agents in one checkout from working on the same record.
//!
//! Agents that share a checkout share its copy key, so a reservation on the remote cannot tell them apart. A local
//! claim is a file in the checkout's local state that names one agent. It expires by the same rules as a reservation.

use std::fs::File;
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, OnFile, Result};
use crate::messages::Audience;
use crate::rules::data::lease::{self, Lease, Phase, Term, liveness};
use crate::rules::data::record::RecordId;
use crate::sys::deadline::Deadline;
use crate::sys::files;
use crate::sys::lock::{Access, Lock};
use crate::text::{Time, is_printable, quoted};
use crate::workspace::{CLAIMS, LocalState};

/// The longest name that an agent may have, in bytes.
const LONGEST_NAME: usize = 100;
/// How long to wait for another process to unlock a claim file.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// One agent's claim on one record, as it is stored in JSON.
#[derive(Serialize, Deserialize)]
pub struct LocalClaim {
    pub agent: String,
    #[serde(flatten)]
    pub term: Term,
    /// When another agent first saw that the claim is dated in the future. The lease then counts from that moment, so
    /// that a wrong clock cannot claim a record for ever.
    first_seen: Option<Time>,
    /// Whether this is a [`RunningClaim`]. Such a claim also ends once no process locks its agent's lock file.
    running: bool,
}

/// One record's claim file, locked against other processes for as long as this value lives.
pub struct ClaimFile<'a> {
    state: &'a LocalState,
    record: &'a RecordId,
    /// Who reads the error if another agent has the claim.
    reader: Audience,
    _lock: Lock,
}

/// Returns the name of a record's claim file within the local state.
fn claim_file_name(record: &RecordId) -> String {
    format!("{CLAIMS}/{record}")
}

/// Returns the name of the file that a running agent keeps locked to show that it is alive.
fn agent_lock_name(agent: &str) -> String {
    format!("running/{}", hex::encode(agent))
}

fn require_valid_name(agent: &str) -> Result<()> {
    if agent.trim().is_empty() || agent.len() > LONGEST_NAME || !agent.chars().all(is_printable) {
        let hint = format!("give --as a printable name of 1 to {LONGEST_NAME} bytes");
        return Err(Error::usage(format!("{} cannot name an agent", quoted(agent)), hint));
    }
    Ok(())
}

impl<'a> ClaimFile<'a> {
    /// Locks the record's claim file, which need not exist.
    pub fn of(state: &'a LocalState, record: &'a RecordId, reader: Audience) -> Result<Self> {
        let lock = state.lock(&format!("claim-{record}"), LOCK_TIMEOUT)?;
        Ok(Self { state, record, reader, _lock: lock })
    }

    /// Returns the claim that `agent` has on the record, or `None` if the record is free. Fails with [`Code::Claimed`]
    /// if another agent's claim is still in force.
    fn own_claim(&self, agent: &str, now: Time) -> Result<Option<LocalClaim>> {
        require_valid_name(agent)?;
        let file_name = claim_file_name(self.record);
        let Some(mut claim) = self.state.read_json::<LocalClaim>(&file_name)? else { return Ok(None) };
        if claim.agent == agent {
            return Ok(Some(claim));
        }
        if claim.term.is_ahead_of(now) && claim.first_seen.is_none() {
            claim.first_seen = Some(now);
            self.state.write_json(&file_name, &claim)?;
        }
        let status = liveness(claim.term, now, claim.first_seen);
        if status.phase == Phase::Expired || (claim.running && self.has_died(&claim.agent)?) {
            return Ok(None);
        }
        let until = if claim.running {
            "it and its command have ended".to_owned()
        } else if status.phase == Phase::Grace {
            self.reader.moment(status.expiry + lease::GRACE, now)
        } else {
            self.reader.moment(status.expiry, now)
        };
        let message =
            format!("{} is claimed in this checkout by {} until {until}", self.record, self.reader.name(&claim.agent));
        Err(Error::new(Code::Claimed, message, "take other work"))
    }

    /// Whether all the processes of a running agent have ended. If they have, this removes the agent's lock file.
    fn has_died(&self, agent: &str) -> Result<bool> {
        let path = self.state.writable(&agent_lock_name(agent))?;
        match Lock::take(&path, Access::Exclusive, Duration::ZERO, &Deadline::default()) {
            Ok(_lock) => {
                files::remove(&path)?;
                Ok(true)
            }
            Err(cause) if cause.code == Code::Busy => Ok(false),
            Err(cause) => Err(cause),
        }
    }

    /// Returns the reason why a new agent could not claim the record now, or `None` if it could. If the record has no
    /// claim file, this writes nothing, not even a lock.
    pub fn obstacle(state: &'a LocalState, record: &'a RecordId, reader: Audience) -> Result<Option<String>> {
        if state.read(&claim_file_name(record))?.is_none() {
            return Ok(None);
        }
        match Self::of(state, record, reader)?.own_claim("git abcd drain", Utc::now()) {
            Ok(_) => Ok(None),
            Err(cause) if cause.code == Code::Claimed => Ok(Some(cause.message)),
            Err(cause) => Err(cause),
        }
    }

    /// Claims the record for `agent`, or renews its claim. Returns the claim, and whether the agent had one already.
    pub fn take(&self, agent: &str, lease: Lease, running: bool) -> Result<(LocalClaim, bool)> {
        let now = Utc::now();
        let previous = self.own_claim(agent, now)?;
        let previous_length = previous.as_ref().map(|claim| claim.term.length());
        let term = Term::starting(now, lease.length(previous_length));
        let claim = LocalClaim { agent: agent.to_owned(), term, first_seen: None, running };
        self.state.write_json(&claim_file_name(self.record), &claim)?;
        Ok((claim, previous.is_some()))
    }

    /// Removes the claim, unless it is another agent's and still in force. Returns whether `agent` had a claim.
    pub fn release(&self, agent: &str) -> Result<bool> {
        let had_claim = match self.own_claim(agent, Utc::now()) {
            Ok(claim) => claim.is_some(),
            Err(cause) if cause.code == Code::Claimed => {
                let hint = "only that agent can release it; it frees itself when it ends";
                return Err(Error::new(Code::NotYours, cause.message, hint));
            }
            Err(cause) => return Err(cause),
        };
        self.state.remove(&claim_file_name(self.record))?;
        Ok(had_claim)
    }
}

/// The local claim that `run` or `drain` takes for itself. Dropping this value releases the claim.
///
/// The claim is tied to a file lock that the user's command inherits. So a crash of `git abcd` frees the record too,
/// but only once the command has ended as well.
pub struct RunningClaim<'a> {
    state: &'a LocalState,
    record: RecordId,
    /// A generated agent name that is unique to this claim.
    agent: String,
    /// The agent's lock file, which stays locked for as long as any process has it open.
    lock_file: File,
    reader: Audience,
}

impl<'a> RunningClaim<'a> {
    /// Claims the record for this process. `subcommand` is `run` or `drain`, and becomes part of the agent's name.
    pub fn take(state: &'a LocalState, record: &RecordId, subcommand: &str, reader: Audience) -> Result<Self> {
        let agent = format!("git abcd {subcommand} (process {}, {:04x})", std::process::id(), fastrand::u16(..));
        let lock_name = agent_lock_name(&agent);
        state.write(&lock_name, "")?;
        let path = state.writable(&lock_name)?;
        let lock_file = File::options().append(true).open(&path).on_file("open", &path)?;
        lock_file.lock().on_file("lock", &path)?;
        let claim = Self { state, record: record.clone(), agent, lock_file, reader };
        claim.renew()?;
        Ok(claim)
    }

    /// Writes the claim with the longest possible lease, starting now.
    pub fn renew(&self) -> Result<()> {
        let file = ClaimFile::of(self.state, &self.record, self.reader)?;
        file.take(&self.agent, Lease::Exactly(lease::LONGEST), true)?;
        Ok(())
    }

    /// Returns a guard. Any child process that is started while the guard lives shares the agent's lock.
    pub fn inheritable_lock(&self) -> std::io::Result<impl Sized + use<>> {
        files::inheritable(&self.lock_file)
    }
}

impl Drop for RunningClaim<'_> {
    /// Releases the claim. Failures are ignored, because a claim that is left behind is void once its lock is free.
    fn drop(&mut self) {
        if let Ok(file) = ClaimFile::of(self.state, &self.record, self.reader) {
            let _ = file.release(&self.agent);
        }
        let _ = self.state.remove(&agent_lock_name(&self.agent));
    }
}
