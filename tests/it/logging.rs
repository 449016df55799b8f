//! `ABCD_LOG=debug`.

use regex::Regex;

use crate::fixtures::pair;

#[test]
fn the_log_shows_each_git_call_with_its_time_and_each_decision_on_stderr() {
    let (_world, pat, quinn) = pair();
    let run = pat.with("ABCD_LOG", "debug").abcd("reserve iss-1 --footprint a --json").ok();
    assert_eq!(run.json()["act"], "reserved");
    let steps = Regex::new(r"git (fetch|push) .* \([0-9.]+ ms\)|iss-1 is to be Reserved|confirmed\n").unwrap();
    let seen = steps.captures_iter(&run.stderr).map(|step| step.get(1).unwrap_or(step.get(0).unwrap()).as_str().trim());
    assert_eq!(Vec::from_iter(seen), ["fetch", "iss-1 is to be Reserved", "push", "fetch", "confirmed"]);
    quinn.with("ABCD_LOG", "debug").abcd("reserve iss-1 --footprint a").exits(3).says("code=Held");
    assert_eq!(pat.abcd("reserve iss-1 --renew").ok().stderr, "");
    pat.with("ABCD_LOG", "loud").abcd("iss-1").ok().says("ABCD_LOG=debug");
}

#[test]
fn the_log_shows_no_credential_copy_key_or_home() {
    let (_world, pat, _quinn) = pair();
    let pat = pat.with("ABCD_LOG", "trace");
    pat.abcd("install --guard").ok();
    let home = pat.home.display().to_string();
    for line in ["reserve iss-1 --footprint a", "reserve iss-1 --renew", "build iss-2 --footprint b", "doctor"] {
        pat.abcd(line).ok().says("DEBUG").never_says(&pat.copy_key()).never_says(&home);
    }
    // The helper names the whole URL to git. Nothing listens on this port.
    pat.git("remote set-url origin http://pat:s3cret@127.0.0.1:1/r.git");
    pat.git("config remote.origin.proxy pat:s3cret@127.0.0.1:1");
    pat.abcd("install --guard").ok().never_says("s3cret");
    pat.try_git("push origin main:topic").says("git ls-remote").never_says("s3cret");
}
