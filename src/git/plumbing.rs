//! The [`Store`] that runs git's plumbing commands. It is for the repositories that git2 cannot open: those that use
//! reftable or SHA-256.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};

use tracing::debug;

use super::command::Git;
use super::store::{REFLOG_LIMIT, ReflogEntry, Store};
use crate::error::{Code, Error, Result};
use crate::object::{Kind, Object, ObjectId};
use crate::text::Time;

/// How many requests are sent to `git cat-file` before their answers are read. They must fit in the smallest pipe
/// buffer. Otherwise each process would wait for the other to read.
const REQUESTS_AT_ONCE: usize = 50;

/// A repository that is read and written by running git.
pub(super) struct Plumbing {
    /// The command that every git command here is cloned from.
    git: Git,
    /// The process that reads objects. It is started by the first read, and again after a read has failed.
    cat_file: RefCell<Option<CatFile>>,
}

/// A running `git cat-file --batch-command`. It ends when its input is closed.
struct CatFile {
    requests: PipeWriter,
    answers: BufReader<PipeReader>,
    _child: duct::Handle,
}

/// What `git cat-file` says about an object ahead of its data.
#[derive(Clone, Copy)]
struct Header {
    kind: Kind,
    size: usize,
}

impl Header {
    /// Parses `<id> <kind> <size>`. Returns `None` for anything else, such as `<id> missing`.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().skip(1);
        let name = words.next()?;
        let kind =
            [Kind::Commit, Kind::Tree, Kind::Blob, Kind::Tag].into_iter().find(|&kind| kind_name(kind) == name)?;
        let size = words.next()?.parse().ok()?;
        Some(Self { kind, size })
    }
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Commit => "commit",
        Kind::Tree => "tree",
        Kind::Blob => "blob",
        Kind::Tag => "tag",
    }
}

impl CatFile {
    fn start(git: &Git) -> io::Result<Self> {
        let (stdin, requests) = io::pipe()?;
        let (answers, stdout) = io::pipe()?;
        debug!("git cat-file --batch-command (stays running)");
        let command =
            git.clone().args(["cat-file", "--batch-command", "--buffer"]).expression().map_err(io::Error::other)?;
        let child = command.stdin_file(stdin).stdout_file(stdout).stderr_null().start()?;
        Ok(Self { requests, answers: BufReader::new(answers), _child: child })
    }

    /// Sends the request `info` or `contents` for each id, and tells git to answer now.
    fn send(&mut self, request: &str, ids: &[ObjectId]) -> io::Result<()> {
        let lines = String::from_iter(ids.iter().map(|id| format!("{request} {id}\n")));
        self.requests.write_all((lines + "flush\n").as_bytes())
    }

    /// Reads the first line of the next answer. Returns `None` if the object is missing.
    fn read_header(&mut self) -> io::Result<Option<Header>> {
        let mut line = String::new();
        if self.answers.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Header::parse(&line))
    }

    /// Reads the next answer to a `contents` request.
    fn read_contents(&mut self) -> io::Result<Option<Object>> {
        let Some(Header { kind, size }) = self.read_header()? else { return Ok(None) };
        // A newline follows the data.
        let mut data = vec![0; size + 1];
        self.answers.read_exact(&mut data)?;
        data.pop();
        Ok(Some(Object { kind, data: Some(data) }))
    }

    /// Reads objects in two rounds: first the size of each, and then the data of those that are within `limit`.
    fn read(&mut self, ids: &[ObjectId], limit: usize) -> io::Result<Vec<Option<Object>>> {
        self.send("info", ids)?;
        let mut headers = Vec::with_capacity(ids.len());
        let mut within_limit = Vec::with_capacity(ids.len());
        for &id in ids {
            let header = self.read_header()?;
            if header.is_some_and(|header| header.size <= limit) {
                within_limit.push(id);
            }
            headers.push(header);
        }

        self.send("contents", &within_limit)?;
        let mut objects = Vec::with_capacity(ids.len());
        for header in headers {
            objects.push(match header {
                Some(header) if header.size <= limit => self.read_contents()?,
                Some(header) => Some(Object { kind: header.kind, data: None }),
                None => None,
            });
        }
        Ok(objects)
    }
}

impl Plumbing {
    pub fn new(git: Git) -> Self {
        Self { git, cat_file: RefCell::default() }
    }

    fn git(&self, args: &[&str]) -> Git {
        self.git.clone().args(args)
    }

    /// Reads at most [`REQUESTS_AT_ONCE`] objects. After an error the process is dropped, since it may have died.
    fn read_chunk(&self, ids: &[ObjectId], limit: usize) -> io::Result<Vec<Option<Object>>> {
        let mut cat_file = match self.cat_file.take() {
            Some(running) => running,
            None => CatFile::start(&self.git)?,
        };
        let objects = cat_file.read(ids, limit)?;
        self.cat_file.replace(Some(cat_file));
        Ok(objects)
    }

    /// Reads one object of a chunk that has failed, and finds out why if this object is the cause.
    ///
    /// Git 2.39 dies when it is asked for an object that a partial clone lacks and may not fetch. Such an object is
    /// only missing, which is no error.
    fn read_alone(&self, id: ObjectId, limit: usize) -> Result<Option<Object>> {
        let cause = match self.read_chunk(&[id], limit) {
            Ok(mut objects) => return Ok(objects.pop().flatten()),
            Err(cause) => cause,
        };
        // The batch process has no stderr, so a separate command has to give the reason.
        match self.git(&["cat-file", "-t", &id.to_string()]).run() {
            Err(error) if error.git_said().contains("promisor remote") => Ok(None),
            Err(error) => Err(error),
            Ok(()) => Err(Error::new(Code::Git, format!("could not read object {id}: {cause}"), "run `git fsck`")),
        }
    }
}

impl Store for Plumbing {
    fn refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        // For `for-each-ref`, a star stops at a slash. So the second pattern is for the refs that lie deeper.
        let patterns = [format!("{prefix}*"), format!("{prefix}*/**")];
        let listing = self.git(&["for-each-ref", "--format=%(objectname) %(refname)"]).args(patterns).text()?;
        let parse = |line: &str| {
            let (id, name) = line.split_once(' ')?;
            Some((name.strip_prefix(prefix)?.to_owned(), id.parse().ok()?))
        };
        Ok(listing.lines().filter_map(parse).collect())
    }

    fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        let id = self.git(&["rev-parse", "--quiet", "--verify", name]).text_if_found()?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        self.git(&["symbolic-ref", "--quiet", name]).text_if_found()
    }

    fn reflog(&self, name: &str) -> Result<Vec<ReflogEntry>> {
        let walk = self.git(&["log", "--walk-reflogs", "--ignore-missing", "--no-show-signature", "--date=unix"]);
        let log = walk.args(["--format=%H %gd %gs", &format!("--max-count={REFLOG_LIMIT}"), name, "--"]).text()?;
        // A line is `<commit> <ref>@{<seconds>} <action>`.
        let parse = |line: &str| {
            let (commit, rest) = line.split_once(' ')?;
            let (seconds, action) = rest.split_once("@{")?.1.split_once('}')?;
            let at = Time::from_timestamp(seconds.parse().ok()?, 0)?;
            Some(ReflogEntry { commit: commit.parse().ok()?, at, action: action.trim_start().to_owned() })
        };
        Ok(log.lines().filter_map(parse).collect())
    }

    fn read(&self, ids: &[ObjectId], limit: usize) -> Result<Vec<Option<Object>>> {
        let mut objects = Vec::with_capacity(ids.len());
        for chunk in ids.chunks(REQUESTS_AT_ONCE) {
            match self.read_chunk(chunk, limit) {
                Ok(read) => objects.extend(read),
                Err(_) => {
                    for &id in chunk {
                        objects.push(self.read_alone(id, limit)?);
                    }
                }
            }
        }
        Ok(objects)
    }

    fn write(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        self.git(&["hash-object", "-w", "--stdin", "-t", kind_name(kind)]).stdin(data).object_id()
    }
}
