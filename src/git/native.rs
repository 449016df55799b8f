//! The store served in process, by git2.

use git2::{ErrorCode, ObjectType, Oid, Repository};

use super::store::Store;
use crate::error::{Code, Error, Result};
use crate::object::{Kind, Object, ObjectId};

pub struct Native(Repository);

impl Native {
    pub fn new(repository: Repository) -> Self {
        // Git hashed each object when it arrived, and no reader here asks for one twice.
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

fn found<T>(result: std::result::Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Err(cause)
            if matches!(cause.code(), ErrorCode::NotFound | ErrorCode::UnbornBranch | ErrorCode::InvalidSpec) =>
        {
            Ok(None)
        }
        other => Ok(Some(other?)),
    }
}

fn our_id(id: Oid) -> Option<ObjectId> {
    ObjectId::from_bytes(id.as_bytes())
}

/// A fingerprint that may be stored: unlike the standard library's hashers, it is the same in every build.
pub fn digest(bytes: &[u8]) -> Option<ObjectId> {
    our_id(Oid::hash_object(ObjectType::Blob, bytes).ok()?)
}

impl Store for Native {
    fn refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        let mut refs = Vec::new();
        for reference in self.0.references_glob(&format!("{prefix}*"))? {
            let reference = reference?;
            let name = reference.name().ok().and_then(|name| name.strip_prefix(prefix));
            refs.extend(name.map(str::to_owned).zip(reference.target().and_then(our_id)));
        }
        Ok(refs)
    }

    fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        Ok(found(self.0.refname_to_id(name))?.and_then(our_id))
    }

    fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        let reference = found(self.0.find_reference(name))?;
        Ok(reference
            .and_then(|reference| Some(String::from_utf8_lossy(reference.symbolic_target_bytes()?).into_owned())))
    }

    fn read(&self, ids: &[ObjectId], limit: usize) -> Result<Vec<Option<Object>>> {
        let odb = self.0.odb()?;
        let read = |id: &ObjectId| -> Result<Option<Object>> {
            let Ok(id) = Oid::from_bytes(id.as_bytes()) else { return Ok(None) };
            let Some((size, kind)) = found(odb.read_header(id))? else { return Ok(None) };
            let kind = match kind {
                ObjectType::Commit => Kind::Commit,
                ObjectType::Tree => Kind::Tree,
                ObjectType::Tag => Kind::Tag,
                ObjectType::Blob | ObjectType::Any => Kind::Blob,
            };
            let data = if size <= limit { Some(odb.read(id)?.data().to_vec()) } else { None };
            Ok(Some(Object { kind, data }))
        };
        ids.iter().map(read).collect()
    }

    fn write(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        let kind = match kind {
            Kind::Commit => ObjectType::Commit,
            Kind::Tree => ObjectType::Tree,
            Kind::Blob => ObjectType::Blob,
            Kind::Tag => ObjectType::Tag,
        };
        our_id(self.0.odb()?.write(kind, data)?).ok_or_else(|| git2::Error::from_str("unknown hash function").into())
    }
}
