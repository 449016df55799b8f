//! A `.mailmap` file, which says which names and addresses are one person's.

use crate::object::Signature;

/// The rules of one `.mailmap`. The default value changes no name.
#[derive(Default)]
pub struct Mailmap(Option<git2::Mailmap>);

impl Mailmap {
    /// Reads the file's text. As in git, a line that makes no sense is skipped.
    pub fn parse(text: &str) -> Self {
        Self(git2::Mailmap::from_buffer(text).ok())
    }

    /// Returns the proper name and address of the person who wrote `written`.
    pub fn resolve(&self, written: &Signature) -> Signature {
        let resolve = |map: &git2::Mailmap| {
            let signature = git2::Signature::new(&written.name, &written.email, &git2::Time::new(0, 0)).ok()?;
            let proper = map.resolve_signature(&signature).ok()?;
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            Some(Signature { name: text(proper.name_bytes()), email: text(proper.email_bytes()) })
        };
        self.0.as_ref().and_then(resolve).unwrap_or_else(|| written.clone())
    }
}
