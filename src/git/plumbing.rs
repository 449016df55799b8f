//! The store served by git's plumbing, for the repositories that git2 cannot open: reftable and SHA-256.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};

use tracing::debug;

use super::command::Git;
use super::store::Store;
use crate::error::{Code, Error, Result};
use crate::object::{Kind, Object, ObjectId};

/// Requests sent before their answers are read. They must fit the smallest pipe, or both sides block.
const WINDOW: usize = 50;
const KINDS: [(&str, Kind); 4] =
    [("commit", Kind::Commit), ("tree", Kind::Tree), ("blob", Kind::Blob), ("tag", Kind::Tag)];

pub(super) struct Plumbing {
    git: Git,
    batch: RefCell<Option<Batch>>,
}

/// A running `git cat-file`. It ends when its input closes.
struct Batch {
    requests: PipeWriter,
    answers: BufReader<PipeReader>,
    _child: duct::Handle,
}

impl Batch {
    fn start(git: &Git) -> io::Result<Self> {
        let (stdin, requests) = io::pipe()?;
        let (answers, stdout) = io::pipe()?;
        debug!("git cat-file --batch-command (stays running)");
        let command =
            git.clone().args(["cat-file", "--batch-command", "--buffer"]).expression().map_err(io::Error::other)?;
        let child = command.stdin_file(stdin).stdout_file(stdout).stderr_null().start()?;
        Ok(Self { requests, answers: BufReader::new(answers), _child: child })
    }

    fn ask<'a>(&mut self, verb: &str, ids: impl Iterator<Item = &'a ObjectId>) -> io::Result<()> {
        let lines: String = ids.map(|id| format!("{verb} {id}\n")).collect();
        self.requests.write_all((lines + "flush\n").as_bytes())
    }

    fn header(&mut self) -> io::Result<Option<(Kind, usize)>> {
        let mut line = String::new();
        if self.answers.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut words = line.split_whitespace().skip(1);
        let kind = words.next().and_then(|word| KINDS.iter().find(|(name, _)| *name == word));
        Ok(kind.map(|&(_, kind)| kind).zip(words.next().and_then(|size| size.parse().ok())))
    }

    fn read(&mut self, ids: &[ObjectId], limit: usize) -> io::Result<Vec<Option<Object>>> {
        self.ask("info", ids.iter())?;
        let headers = ids.iter().map(|_| self.header()).collect::<io::Result<Vec<_>>>()?;
        let fits = |header: &Option<(Kind, usize)>| header.is_some_and(|(_, size)| size <= limit);
        self.ask("contents", ids.iter().zip(&headers).filter(|(_, header)| fits(header)).map(|(id, _)| id))?;
        let contents = |header: Option<(Kind, usize)>| -> io::Result<Option<Object>> {
            if !fits(&header) {
                return Ok(header.map(|(kind, _)| Object { kind, data: None }));
            }
            let Some((kind, size)) = self.header()? else { return Ok(None) };
            let mut data = vec![0; size + 1];
            self.answers.read_exact(&mut data)?;
            data.pop();
            Ok(Some(Object { kind, data: Some(data) }))
        };
        headers.into_iter().map(contents).collect()
    }
}

impl Plumbing {
    pub fn new(git: Git) -> Self {
        Self { git, batch: RefCell::default() }
    }

    fn read_window(&self, ids: &[ObjectId], limit: usize) -> io::Result<Vec<Option<Object>>> {
        let mut batch = self.batch.take().map_or_else(|| Batch::start(&self.git), Ok)?;
        let objects = batch.read(ids, limit)?;
        self.batch.replace(Some(batch));
        Ok(objects)
    }

    /// Git 2.39 dies when asked for an object that a partial clone lacks and may not fetch.
    fn read_one(&self, id: ObjectId, limit: usize) -> Result<Option<Object>> {
        match self.read_window(&[id], limit) {
            Ok(mut objects) => Ok(objects.pop().flatten()),
            Err(cause) => match self.git.clone().args(["cat-file", "-t", &id.to_string()]).run() {
                Err(said) if said.git_said().contains("promisor remote") => Ok(None),
                Err(said) => Err(said),
                Ok(()) => Err(Error::new(Code::Git, format!("could not read object {id}: {cause}"), "run `git fsck`")),
            },
        }
    }
}

impl Store for Plumbing {
    fn refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        let dir = prefix.rsplit_once('/').map_or(prefix, |(dir, _)| dir);
        let listing = self.git.clone().args(["for-each-ref", "--format=%(objectname) %(refname)", dir]).text()?;
        let parse = |line: &str| {
            let (id, name) = line.split_once(' ')?;
            Some((name.strip_prefix(prefix)?.to_owned(), id.parse().ok()?))
        };
        Ok(listing.lines().filter_map(parse).collect())
    }

    fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        Ok(self.git.clone().args(["rev-parse", "--quiet", "--verify", name]).answer()?.and_then(|id| id.parse().ok()))
    }

    fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        self.git.clone().args(["symbolic-ref", "--quiet", name]).answer()
    }

    fn read(&self, ids: &[ObjectId], limit: usize) -> Result<Vec<Option<Object>>> {
        let mut objects = Vec::with_capacity(ids.len());
        for window in ids.chunks(WINDOW) {
            match self.read_window(window, limit) {
                Ok(read) => objects.extend(read),
                Err(_) => {
                    for &id in window {
                        objects.push(self.read_one(id, limit)?);
                    }
                }
            }
        }
        Ok(objects)
    }

    fn write(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        let kind = KINDS.iter().filter(|known| known.1 == kind).map(|known| known.0);
        self.git.clone().args(["hash-object", "-w", "--stdin", "-t"]).args(kind).stdin(data).object_id()
    }
}
