//! The `Key: value` lines of a reservation commit that every version knows, and how they are read.

/// Why a reservation commit cannot be read. The wording is fixed, so that none of the commit's own text is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    NotACommit,
    TooLarge,
    HasFiles,
    /// The commit lacks this required trailer.
    Missing(&'static str),
    Repeated(&'static str),
    Malformed(&'static str),
    /// The commit names a different ticket than its branch does.
    OtherRecord,
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotACommit => f.write_str("it is not a commit"),
            Self::TooLarge => f.write_str("it is over the size limit"),
            Self::HasFiles => f.write_str("its tree is not empty"),
            Self::Missing(key) => write!(f, "{key} is missing"),
            Self::Repeated(key) => write!(f, "{key} is repeated"),
            Self::Malformed(key) => write!(f, "{key} is malformed"),
            Self::OtherRecord => f.write_str("it names another ticket"),
        }
    }
}

pub(super) const RESERVATION: &str = "Abcd-Reservation";
pub(super) const HOLDER: &str = "Abcd-Holder";
pub(super) const HOLDER_NAME: &str = "Abcd-Holder-Name";
pub(super) const COPY: &str = "Abcd-Copy";
pub(super) const FOOTPRINT: &str = "Abcd-Footprint";
pub(super) const CLAIMED_AT: &str = "Abcd-Claimed-At";
pub(super) const EXPIRES_AT: &str = "Abcd-Expires-At";
pub(super) const RELEASED_AT: &str = "Abcd-Released-At";
pub(super) const HANDED_BACK: &str = "Abcd-Handed-Back";
pub(super) const RECORD_BLOB: &str = "Abcd-Record";
pub(super) const ASSISTED_BY: &str = "Assisted-by";
/// The trailers that are never carried forward as unknown ones. They are the constants above, two that only the Go tool
/// writes, and `Co-authored-by`, which the Go tool's attribution rule forbids.
pub(super) const KNOWN: &[&str] = &[
    RESERVATION,
    HOLDER,
    HOLDER_NAME,
    COPY,
    FOOTPRINT,
    CLAIMED_AT,
    EXPIRES_AT,
    RELEASED_AT,
    HANDED_BACK,
    RECORD_BLOB,
    ASSISTED_BY,
    "Abcd-Stage",
    "Abcd-Withdrawn",
    "Co-authored-by",
];

/// How many trailers to allocate room for at first.
const USUAL_TRAILERS: usize = 16;

/// The `key: value` lines of a message's last paragraph. They are stored last line first.
pub(super) struct Trailers<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Trailers<'a> {
    pub(super) fn of(message: &'a str) -> Self {
        let paragraph = message.trim_end().lines().rev().take_while(|line| !line.trim().is_empty());
        let mut trailers = Vec::with_capacity(USUAL_TRAILERS);
        trailers.extend(
            paragraph.filter_map(|line| line.split_once(':')).map(|(key, value)| (key.trim_end(), value.trim())),
        );
        Self(trailers)
    }

    /// Lists every key and value, in the order of the message.
    pub(super) fn all(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().rev().copied()
    }

    /// Lists the values of `key`, in the order of the message. The key's case does not matter.
    pub(super) fn values(&self, key: &'static str) -> impl Iterator<Item = &'a str> {
        self.0.iter().rev().filter(move |(name, _)| name.eq_ignore_ascii_case(key)).map(|&(_, value)| value)
    }

    /// Parses a trailer that may appear at most once.
    pub(super) fn optional<T>(
        &self,
        key: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Unreadable> {
        let mut values = self.values(key);
        match (values.next(), values.next()) {
            (None, _) => Ok(None),
            (Some(value), None) => parse(value).map(Some).ok_or(Unreadable::Malformed(key)),
            (Some(_), Some(_)) => Err(Unreadable::Repeated(key)),
        }
    }

    /// Parses a trailer that must appear exactly once.
    pub(super) fn required<T>(&self, key: &'static str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Unreadable> {
        self.optional(key, parse)?.ok_or(Unreadable::Missing(key))
    }
}
