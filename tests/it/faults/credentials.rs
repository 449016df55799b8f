//! Wherever plain `git fetch` and `git push` work without a prompt, `reserve` works, and sends credentials only where
//! they do.

use std::sync::{Arc, Mutex};

use super::http::{AUTHORIZATION, PASSWORD, guarded};
use super::servers::{Answer, Http};
use super::{RESERVE, person_at};
use crate::fixtures::with_newest_git;
use crate::world::{Person, World};

/// Each way to authenticate: whether reading needs a password too, and a script that sets it up. `$PLAIN` is the
/// server's address, `$SECRET` is the same with the password, and `$HEADER` is the header that the server wants.
const WAYS: [(&str, bool, &str); 13] = [
    ("a password in the URL", true, "git remote set-url origin $SECRET"),
    ("netrc", true, "echo 'machine 127.0.0.1 login ann password s3cret' >~/.netrc"),
    ("the store helper", true, "git config credential.helper store; echo ${SECRET%/*} >~/.git-credentials"),
    (
        "a helper for one host",
        true,
        "git config credential.$PLAIN.helper '!echo username=ann; echo password=s3cret; :'",
    ),
    ("netrc, for pushing only", false, "echo 'machine 127.0.0.1 login ann password s3cret' >~/.netrc"),
    ("a password in the push URL", false, "git config remote.origin.pushurl $SECRET"),
    ("a header for one host, as in CI", true, "git config http.${PLAIN%/*}/.extraheader \"AUTHORIZATION: $HEADER\""),
    ("a header for every host", true, "git config http.extraHeader \"Authorization: $HEADER\""),
    ("insteadOf", true, "git config url.$SECRET.insteadOf $PLAIN"),
    (
        "insteadOf from ssh",
        true,
        "git remote set-url origin git@host.invalid:o; git config url.$SECRET.insteadOf git@host.invalid:o",
    ),
    ("pushInsteadOf", false, "git config url.$SECRET.pushInsteadOf $PLAIN"),
    (
        "a proxy",
        true,
        "git remote set-url origin http://ann:s3cret@host.invalid/origin.git; git config http.proxy ${PLAIN%/*}",
    ),
    (
        "a proxy for one remote",
        true,
        "git remote set-url origin http://ann:s3cret@host.invalid/origin.git; git config remote.origin.proxy ${PLAIN%/*}",
    ),
];

/// Checks first that plain git works for this person, and then that git-abcd does.
#[track_caller]
fn assert_works(world: &World, person: &Person, way: &str) {
    for line in [
        "git fetch -q",
        "git push -q origin main:topic",
        "git abcd install",
        &format!("git abcd {RESERVE}"),
        "git abcd doctor",
    ] {
        let run = person.sh(line).never_says(PASSWORD);
        assert_eq!(run.code, 0, "`{line}` with {way}:\n{}{}", run.stdout, run.stderr);
    }
    assert_eq!(world.trailers("iss-1", "Abcd-Holder"), ["ann"]);
}

fn try_every_way(with_git: fn(Person) -> Person) {
    for (way, is_private, set_up) in WAYS {
        let world = World::new();
        let http = Http::new(&world);
        http.answers(move |request| if is_private || request.is_push() { guarded(request) } else { Answer::Serve });
        let ann = with_git(person_at(&world, "ann", &http.url("")));
        let secret = http.url(&format!("ann:{PASSWORD}@"));
        ann.with("PLAIN", &http.url("")).with("SECRET", &secret).with("HEADER", AUTHORIZATION).sh(set_up).ok();
        assert_works(&world, &ann, way);
    }
}

#[test]
fn reserve_works_with_every_way_to_authenticate() {
    try_every_way(|person| person);
}

#[test]
#[ignore = "needs newest-git"]
fn reserve_works_with_every_way_to_authenticate_on_the_newest_git() {
    try_every_way(with_newest_git);
}

#[test]
fn reserve_works_with_what_the_environment_says() {
    for way in ["CI", "GIT_TERMINAL_PROMPT", "GIT_CONFIG_COUNT", "http_proxy"] {
        let world = World::new();
        let http = Http::new(&world);
        http.answers(guarded);
        let ann = person_at(&world, "ann", &http.url(""));
        ann.script("../bin/token", &format!("case $1 in Username*) echo ann;; *) echo {PASSWORD};; esac"));
        let ann = match way {
            "CI" => ann.with(way, "true").with("GIT_ASKPASS", "token"),
            "GIT_TERMINAL_PROMPT" => ann.with(way, "false").with("GIT_ASKPASS", "token"),
            "GIT_CONFIG_COUNT" => ann
                .with(way, "1")
                .with("GIT_CONFIG_KEY_0", "http.extraHeader")
                .with("GIT_CONFIG_VALUE_0", &format!("Authorization: {AUTHORIZATION}")),
            _ => {
                ann.git(&format!("remote set-url origin http://ann:{PASSWORD}@host.invalid/origin.git"));
                ann.with(way, &format!("http://{}", http.listener.address))
            }
        };
        assert_works(&world, &ann, way);
    }
}

/// The first port stands for the cleartext one that redirects to HTTPS. Git treats any change of port in the same way.
#[test]
fn a_server_that_only_redirects_is_never_sent_the_password() {
    let world = World::new();
    let real = Http::new(&world);
    real.answers(guarded);
    let redirecting = Http::new(&world);
    let headers = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&headers);
    let destination = real.listener.address;
    redirecting.answers(move |request| {
        seen.lock().unwrap().push(request.header("authorization").to_owned());
        Answer::Redirect(destination)
    });
    let ann = person_at(&world, "ann", &redirecting.url(""));
    ann.git(&format!("config credential.helper '!echo username=ann; echo password={PASSWORD}; :'"));
    assert_works(&world, &ann, "a redirect");
    let headers = headers.lock().unwrap();
    assert!(headers.len() > 3 && headers.iter().all(String::is_empty), "{headers:?}");
}
