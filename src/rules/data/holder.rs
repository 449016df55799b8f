//! Who holds a reservation: the person, and the clone or worktree that they work in.

use std::fmt;

use once_cell::sync::Lazy;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::object::Signature;
use crate::text::{grammar, is_printable, quoted};

const NO_REPLY_DOMAIN: &str = "@users.noreply.github.com";

/// Returns the login in a GitHub no-reply address, such as `octo` in `12+octo@users.noreply.github.com`.
fn no_reply_login(email: &str) -> Option<&str> {
    let (mailbox, domain) = email.split_at(email.find('@')?);
    let login = match mailbox.split_once('+') {
        Some((id, login)) if !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit()) => login,
        _ => mailbox,
    };
    domain.eq_ignore_ascii_case(NO_REPLY_DOMAIN).then_some(login)
}

fn is_32_hex_digits(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The longest login or address that can be a name.
pub const LONGEST_LOGIN: usize = 254;

/// A GitHub-shaped username, or an opaque id: the Go tool's, or the hash of any other name. Case does not matter.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct Holder {
    id: String,
    /// The login or address that `id` is the hash of, if it is known.
    name: Option<String>,
}

impl Holder {
    /// Accepts a name that GitHub would: up to 39 letters, digits and hyphens, with no hyphen at either end.
    pub fn username(text: &str) -> Option<Self> {
        let valid = (1..=39).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && text.trim_matches('-') == text;
        valid.then(|| Self { id: text.to_owned(), name: None })
    }

    /// Returns an id that is nobody's, for a job that only releases other people's reservations.
    pub fn nobody() -> Self {
        Self { id: format!("h_{:032}", 0), name: None }
    }

    /// Accepts an opaque id, which is `h_` and 32 hex digits.
    pub fn opaque(text: &str) -> Option<Self> {
        text.strip_prefix("h_").is_some_and(is_32_hex_digits).then(|| Self { id: text.to_owned(), name: None })
    }

    /// Returns the holder for any login or e-mail address. The Go tool reads only usernames and opaque ids, so any
    /// other name, such as `bob.smith`, is hashed into an opaque id.
    pub fn named(text: &str) -> Option<Self> {
        let name = text.trim().trim_start_matches('@');
        let is_login = (1..=LONGEST_LOGIN).contains(&name.len()) && name.chars().all(|c| is_printable(c) && c != ' ');
        // `from_no_reply` would not do here, because it rejects the underscore in the login of a GitHub managed user.
        let name = no_reply_login(name).filter(|login| !login.is_empty()).unwrap_or(name);
        if let Some(holder) = Self::parse(name) {
            return Some(holder);
        }
        if !is_login {
            return None;
        }
        let hash = Sha256::digest(name.to_lowercase());
        Some(Self { id: format!("h_{}", hex::encode(&hash[..16])), name: Some(name.to_owned()) })
    }

    /// Attaches `name` to this holder for display, but only if the holder's id is the hash of that name.
    pub fn known_as(self, name: &str) -> Self {
        Self::named(name).filter(|named| named.name.is_some() && *named == self).unwrap_or(self)
    }

    /// Whether an author goes by this login: as their name, their address, or in a forge's no-reply address.
    pub fn is_login_of(&self, author: &Signature) -> bool {
        let no_reply =
            author.email.split_once('@').filter(|(_, host)| host.contains("noreply.")).map(|(mailbox, _)| mailbox);
        let numbered = no_reply
            .and_then(|mailbox| mailbox.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(['+', '-']));
        [&*author.name, &author.email]
            .into_iter()
            .chain(no_reply)
            .chain(numbered)
            .any(|name| name.eq_ignore_ascii_case(self.login()))
    }

    /// Returns the name among `others` that is most like this one, if any is much like it. The domain of an address is
    /// ignored, so `carol` is very like `carol@acme.test`.
    pub fn closest_among<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        const LEAST_LIKENESS: f64 = 0.75;
        let mailbox = |holder: &Self| holder.login().split('@').next().unwrap_or_default().to_lowercase();
        let likeness = others.iter().map(|other| (strsim::jaro_winkler(&mailbox(self), &mailbox(other)), other));
        likeness
            .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, other)| other)
    }

    /// Returns the login or address behind a hashed id, if it is known.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Returns the login or address as the person gave it, or the id if that is all that is known.
    pub fn login(&self) -> &str {
        self.name().unwrap_or(&self.id)
    }

    /// Reads a stored id, which is a username or an opaque id.
    pub fn parse(text: &str) -> Option<Self> {
        Self::username(text).or_else(|| Self::opaque(text))
    }

    /// Returns the user of an address of the form `[<digits>+]<username>@users.noreply.github.com`.
    pub fn from_no_reply(email: &str) -> Option<Self> {
        Self::username(no_reply_login(email)?)
    }

    /// Returns the e-mail address to author reservation commits with when git's own identity is a bot's or an agent's.
    pub fn address(&self) -> String {
        match self.name() {
            Some(name) if name.contains('@') && !name.contains(['<', '>']) => name.to_owned(),
            Some(_) => format!("{}@abcd.invalid", self.id),
            None => format!("{}{NO_REPLY_DOMAIN}", self.id),
        }
    }

    /// Returns the id as it is stored in `Abcd-Holder`.
    pub fn as_str(&self) -> &str {
        &self.id
    }
}

impl PartialEq for Holder {
    fn eq(&self, other: &Self) -> bool {
        self.id.eq_ignore_ascii_case(&other.id)
    }
}

/// A name may have any printable character in it, so it is quoted.
impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(&quoted(name)),
            None => f.write_str(&self.id),
        }
    }
}

impl Serialize for Holder {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.id)
    }
}

/// The random id of one copy, that is, of one clone or worktree. It has no `Display`, because it is never shown.
#[derive(Clone, PartialEq, Eq)]
pub struct CopyKey(String);

impl fmt::Debug for CopyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CopyKey(..)")
    }
}

impl CopyKey {
    pub fn parse(text: &str) -> Option<Self> {
        is_32_hex_digits(text).then(|| Self(text.to_owned()))
    }

    pub fn from_random(bytes: [u8; 16]) -> Self {
        Self(hex::encode(bytes))
    }

    /// Returns the key as it is stored in `Abcd-Copy`. Do not print it.
    pub fn stored_form(&self) -> &str {
        &self.0
    }
}

/// The names that coding agents commit under. The first two are also names of people.
const AGENTS: [&str; 7] = ["claude", "devin", "chatgpt", "copilot", "github copilot", "gemini", "codex"];

/// Whether a coding agent commits under this name. A person may have the name too.
pub fn is_agents_name(name: &str) -> bool {
    AGENTS.iter().any(|agent| agent.eq_ignore_ascii_case(name.trim()))
}

/// Whether a login is a bot's, by the marks that GitHub and GitLab give them.
pub fn is_bot(login: &str) -> bool {
    static BOT: Lazy<Regex> = Lazy::new(|| grammar(r"\[bot\]|^(project|group)_?[0-9]+_bot|^service_account_"));
    BOT.is_match(&login.to_lowercase())
}

/// Whether commits by this name are routine updates. A hosted agent has a bot's login too, but does a person's work.
pub fn is_updating_bot(name: &str) -> bool {
    let name = name.to_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    has_any(&["dependabot", "renovate"]) || (is_bot(&name) && !has_any(&AGENTS) && !has_any(&["cursor", "jules"]))
}

/// Whether a git identity is an agent's or a bot's, and so may not author a reservation.
pub fn is_machine(name: &str, email: &str) -> bool {
    static EMAIL: Lazy<Regex> = Lazy::new(|| {
        grammar(
            r"^$|[@.](anthropic|openai|dependabot)\.com$|^(noreply|no-reply|donotreply|cursoragent)@|^actions?@github\.com$",
        )
    });
    let name = name.trim().to_lowercase();
    let email = email.trim().to_lowercase();
    let has_agents_login = || Holder::from_no_reply(&email).is_some_and(|login| is_agents_name(login.as_str()));
    // Somebody called Claude or Devin counts as an agent only if their address is an agent's too.
    let is_agent = AGENTS[2..].contains(&name.as_str()) || (is_agents_name(&name) && has_agents_login());
    is_agent || is_bot(&name) || is_bot(&email) || EMAIL.is_match(&email)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reply_addresses_name_their_user() {
        let user = |email| Holder::from_no_reply(email).map(|holder| holder.id);
        assert_eq!(user("12+Octo@Users.NoReply.GitHub.com").as_deref(), Some("Octo"));
        assert_eq!(user("octo@users.noreply.github.com").as_deref(), Some("octo"));
        for other in [
            "octo@example.com",
            "x+octo@users.noreply.github.com",
            "-o@users.noreply.github.com",
            "o@users.noreply.github.com.evil",
        ] {
            assert_eq!(user(other), None, "{other}");
        }
    }

    #[test]
    fn a_name_is_hashed_in_lower_case_and_shown_only_if_the_hash_matches() {
        let bob = Holder::named("Bob.Smith").unwrap();
        // The first half of what `printf bob.smith | sha256sum` gives.
        assert_eq!(bob.as_str(), "h_365b77fb7cc563593e66aba9d9616834");
        let stored = || Holder::parse(bob.as_str()).unwrap();
        assert_eq!(stored().known_as("bob.smith").to_string(), "\"bob.smith\"");
        assert_eq!(stored().known_as("eve.smith").to_string(), bob.as_str());
        assert_eq!(Holder::named("@octo").unwrap().to_string(), "octo");
        assert!(["", "a b", "a\u{202e}b", &"a.".repeat(128)].iter().all(|bad| Holder::named(bad).is_none()));
    }

    #[test]
    fn machines_are_told_from_people() {
        for (name, email) in [
            ("Claude", "1+claude@users.noreply.github.com"),
            ("Copilot", "a@b.c"),
            ("A", "project_7_bot_3f@noreply.gitlab.com"),
            ("ci[bot]", "a@b.c"),
            ("A", "a@openai.com"),
            ("A", "No-Reply@b.c"),
            ("A", ""),
        ] {
            assert!(is_machine(name, email), "{name} {email}");
        }
        assert!(
            !is_machine("Devin", "devin@example.com") && !is_machine("Claude", "1+cmonet@users.noreply.github.com")
        );
        assert!(!is_machine("Claude Monet", "1+monet@users.noreply.github.com"));
    }
}
