//! The [`Store`] that works in process, through git2. It is used for every repository that git2 can open.

use git2::{ErrorCode, ObjectType, Odb, Oid, Repository};

use super::store::{REFLOG_LIMIT, ReflogEntry, Store};
use crate::error::{Code, Error, Result};
use crate::object::{Kind, Object, ObjectId};
use crate::text::Time;

/// A repository that git2 has opened.
pub struct Native(Repository);

impl Native {
    pub fn new(repository: Repository) -> Self {
        // Both would only cost time. Git checked each object's hash when it arrived, and no caller reads an object
        // twice.
        git2::opts::strict_hash_verification(false);
        git2::opts::enable_caching(false);
        Self(repository)
    }
}

impl From<git2::Error> for Error {
    fn from(cause: git2::Error) -> Self {
        Self::new(
            Code::Git,
            format!("could not use the repository: {}", cause.message()),
            "check the disk's free space and permissions, and run `git fsck`",
        )
    }
}

/// Turns the errors by which git2 says that something does not exist into `None`.
fn absent_is_none<T>(result: std::result::Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Err(cause)
            if matches!(cause.code(), ErrorCode::NotFound | ErrorCode::UnbornBranch | ErrorCode::InvalidSpec) =>
        {
            Ok(None)
        }
        other => Ok(Some(other?)),
    }
}

fn to_object_id(id: Oid) -> Option<ObjectId> {
    ObjectId::from_bytes(id.as_bytes())
}

/// Hashes bytes as git hashes a blob. The result may be stored, because it is the same in every build. The standard
/// library's hashers do not promise that.
pub fn digest(bytes: &[u8]) -> Option<ObjectId> {
    to_object_id(Oid::hash_object(ObjectType::Blob, bytes).ok()?)
}

/// Reads one object, or returns `None` if it is missing. Its data is left out if it is over `limit` bytes.
fn read_object(odb: &Odb<'_>, id: ObjectId, limit: usize) -> Result<Option<Object>> {
    let Ok(id) = Oid::from_bytes(id.as_bytes()) else { return Ok(None) };
    let Some((size, kind)) = absent_is_none(odb.read_header(id))? else { return Ok(None) };
    let kind = match kind {
        ObjectType::Commit => Kind::Commit,
        ObjectType::Tree => Kind::Tree,
        ObjectType::Tag => Kind::Tag,
        ObjectType::Blob | ObjectType::Any => Kind::Blob,
    };
    let data = if size <= limit { Some(odb.read(id)?.data().to_vec()) } else { None };
    Ok(Some(Object { kind, data }))
}

impl Store for Native {
    fn refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        let mut refs = Vec::new();
        for reference in self.0.references_glob(&format!("{prefix}*"))? {
            let reference = reference?;
            if let Ok(full_name) = reference.name()
                && let Some(name) = full_name.strip_prefix(prefix)
                && let Some(id) = reference.target().and_then(to_object_id)
            {
                refs.push((name.to_owned(), id));
            }
        }
        Ok(refs)
    }

    fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        Ok(absent_is_none(self.0.refname_to_id(name))?.and_then(to_object_id))
    }

    fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        let Some(reference) = absent_is_none(self.0.find_reference(name))? else { return Ok(None) };
        Ok(reference.symbolic_target_bytes().map(|target| String::from_utf8_lossy(target).into_owned()))
    }

    fn reflog(&self, name: &str) -> Result<Vec<ReflogEntry>> {
        // Reading a reflog that does not exist would create it.
        if absent_is_none(self.0.reference_has_log(name))? != Some(true) {
            return Ok(Vec::new());
        }
        let parse = |entry: git2::ReflogEntry<'_>| {
            Some(ReflogEntry {
                commit: to_object_id(entry.id_new()).filter(|id| !id.is_null())?,
                at: Time::from_timestamp(entry.committer().when().seconds(), 0)?,
                action: String::from_utf8_lossy(entry.message_bytes().unwrap_or_default()).into_owned(),
            })
        };
        Ok(self.0.reflog(name)?.iter().take(REFLOG_LIMIT).filter_map(parse).collect())
    }

    fn read(&self, ids: &[ObjectId], limit: usize) -> Result<Vec<Option<Object>>> {
        let odb = self.0.odb()?;
        ids.iter().map(|&id| read_object(&odb, id, limit)).collect()
    }

    fn write(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        let kind = match kind {
            Kind::Commit => ObjectType::Commit,
            Kind::Tree => ObjectType::Tree,
            Kind::Blob => ObjectType::Blob,
            Kind::Tag => ObjectType::Tag,
        };
        let id = self.0.odb()?.write(kind, data)?;
        to_object_id(id).ok_or_else(|| git2::Error::from_str("unknown hash function").into())
    }
}
