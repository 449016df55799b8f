//! Who holds a reservation: the person, and the copy they work in.

use std::fmt;

use once_cell::sync::Lazy;
use regex::Regex;
use serde::Serialize;

use crate::text::grammar;

const NO_REPLY_DOMAIN: &str = "@users.noreply.github.com";

fn is_key(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// A GitHub username, or the opaque id that the Go tool may write. Case does not matter.
#[derive(Clone, Debug, Serialize)]
pub struct Holder(String);

impl Holder {
    pub fn username(text: &str) -> Option<Self> {
        let valid = (1..=39).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && text.trim_matches('-') == text;
        valid.then(|| Self(text.to_owned()))
    }

    pub fn opaque(text: &str) -> Option<Self> {
        text.strip_prefix("h_").is_some_and(is_key).then(|| Self(text.to_owned()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::username(text).or_else(|| Self::opaque(text))
    }

    /// The user of `[<digits>+]<username>@users.noreply.github.com`.
    pub fn from_no_reply(email: &str) -> Option<Self> {
        let (mailbox, domain) = email.split_at(email.find('@')?);
        let name = match mailbox.split_once('+') {
            Some((id, name)) if !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit()) => name,
            _ => mailbox,
        };
        Self::username(name).filter(|_| domain.eq_ignore_ascii_case(NO_REPLY_DOMAIN))
    }

    pub fn no_reply(&self) -> String {
        format!("{self}{NO_REPLY_DOMAIN}")
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl PartialEq for Holder {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The random name of one checkout. It has no `Display`, because it is never shown.
#[derive(Clone, PartialEq, Eq)]
pub struct CopyKey(String);

impl fmt::Debug for CopyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CopyKey(..)")
    }
}

impl CopyKey {
    pub fn parse(text: &str) -> Option<Self> {
        is_key(text).then(|| Self(text.to_owned()))
    }

    pub fn from_random(bytes: [u8; 16]) -> Self {
        Self(hex::encode(bytes))
    }

    pub fn stored_form(&self) -> &str {
        &self.0
    }
}

/// Whether a git identity is an agent's or a bot's, and so may not author a reservation.
pub fn is_machine(name: &str, email: &str) -> bool {
    static NAME: Lazy<Regex> =
        Lazy::new(|| grammar(r"^(claude|chatgpt|copilot|github copilot|gemini|codex|devin)$|\[bot\]$"));
    static EMAIL: Lazy<Regex> =
        Lazy::new(|| grammar(r"^$|[@.](anthropic|openai|dependabot)\.com$|\[bot\]@|^(noreply|no-reply|donotreply)@"));
    NAME.is_match(&name.trim().to_lowercase()) || EMAIL.is_match(&email.trim().to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reply_addresses_name_their_user() {
        let user = |email| Holder::from_no_reply(email).map(|holder| holder.0);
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
    fn machines_are_told_from_people() {
        for (name, email) in
            [("Claude", "a@b.c"), ("ci[bot]", "a@b.c"), ("A", "a@openai.com"), ("A", "No-Reply@b.c"), ("A", "")]
        {
            assert!(is_machine(name, email), "{name} {email}");
        }
        assert!(!is_machine("Claude Monet", "1+monet@users.noreply.github.com"));
    }
}
