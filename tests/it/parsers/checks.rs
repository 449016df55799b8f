//! What must hold of each parser for any bytes. The fuzzer shares this file.

use git_abcd::internal::{Call, Claim, Document, RecordId, found_at, packages, parse_helper_command, parse_hook_input};

/// Returns whether the bytes were accepted.
pub type Check = fn(&[u8]) -> bool;

pub const PARSERS: [(&str, Check); 5] =
    [("message", message), ("ledger", ledger), ("hook", hook), ("helper", helper), ("payload", payload)];

/// What can be read can be written, and then says the same to the second.
fn message(bytes: &[u8]) -> bool {
    let record = RecordId::parse("iss-42").unwrap();
    let Ok(claim) = Claim::parse(bytes, &record) else { return false };
    let written = claim.message();
    if written.len() <= 4096 {
        assert_eq!(Claim::parse(written.as_bytes(), &record).unwrap().message(), written);
    }
    true
}

/// No path that comes of a ledger file leaves the repository or can break a trailer.
fn ledger(bytes: &[u8]) -> bool {
    let document = Document::parse(bytes);
    let exists = |path: &str| path.len().is_multiple_of(5);
    let stated =
        [document.list("found_at").and_then(|values| found_at(values, &exists)), packages(&document.body, &exists)];
    for path in stated.iter().flatten().flatten().map(|path| path.as_str()) {
        assert!(!path.contains(char::is_control) && !path.split('/').any(|segment| ["", ".", ".."].contains(&segment)));
    }
    assert!(document.title(true).is_none_or(|title| !title.contains('\n')));
    stated.iter().any(Result::is_ok)
}

/// No line is skipped, or its ref would be pushed unjudged.
fn hook(bytes: &[u8]) -> bool {
    let lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).count();
    parse_hook_input(bytes).inspect(|updates| assert_eq!(updates.len(), lines)).is_ok()
}

/// A command that is cut short is never acted on.
fn helper(bytes: &[u8]) -> bool {
    let whole =
        |line: &[u8]| parse_helper_command(line).inspect(|_| assert!(line.is_empty() || line.ends_with(b"\n"))).is_ok();
    bytes.split_inclusive(|&byte| byte == b'\n').all(whole)
}

/// An edit always names a file, and each path is one that the system can be asked about.
fn payload(bytes: &[u8]) -> bool {
    let call = Call::parse(bytes);
    if let Ok(Call::Edit { touches, .. }) = &call {
        assert!(!touches.is_empty());
        assert!(touches.iter().all(|touch| (1..=4096).contains(&touch.path.len()) && !touch.path.contains('\0')));
    }
    call.is_ok()
}
