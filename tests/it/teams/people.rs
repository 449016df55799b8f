//! Names that are no GitHub username, the identity on commits, signing and prompts.

use crate::fixtures::{alone, refused, row};
use crate::world::{OTHER_COPY, Person, World, claim_message};

const RESERVE: &str = "reserve iss-1 --footprint src/a.rs";

/// Somebody with this address, whose `gh` and `glab` know nobody.
fn with_address(world: &World, name: &str, email: &str) -> Person {
    let person = world.person(name);
    person.git(&format!("config --global user.email {email}"));
    for program in ["gh", "glab"] {
        person.script(person.home.join("bin").join(program), "exit 1");
    }
    person
}

fn signatures(world: &World) -> String {
    world.origin.git("log -1 '--format=%an <%ae>, %cn <%ce>' abcd-reserved/iss-1")
}

#[test]
fn a_dotted_login_is_hashed_and_shown_by_name_everywhere() {
    let (world, pat) = alone();
    let bob = world.person("bob");
    bob.abcd("install --username Bob.Smith").ok().says("abcd.user");
    assert_eq!(bob.git("config --global abcd.user"), "Bob.Smith");
    bob.abcd("install --username Bob.Smith").ok().says("nothing to change");
    bob.abcd(RESERVE).ok().says("for \"Bob.Smith\"");
    let id = world.trailers("iss-1", "Abcd-Holder").remove(0);
    assert!(id.starts_with("h_") && id.len() == 34);
    assert_eq!(world.trailers("iss-1", "Abcd-Holder-Name"), ["Bob.Smith"]);

    for (line, exit) in [(RESERVE, 3), ("peers", 0), ("", 0), ("iss-1", 0), ("log iss-1", 0), ("check src", 3)] {
        pat.abcd(line).exits(exit).says("\"Bob.Smith\"").never_says(&id);
    }
    let row = row(&pat, "iss-1");
    assert_eq!([&row["holder"], &row["holder_name"]], [id.as_str(), "Bob.Smith"]);

    let laptop = world.person("bob.2");
    laptop.git("config abcd.user bob.smith");
    laptop.abcd("reserve iss-1 --take-over").ok().says("(you, on another computer)");
    laptop.abcd("install --username octo").ok();
    laptop.abcd("reserve --holder").ok().says("octo");
}

#[test]
fn a_name_that_does_not_match_its_hash_is_not_shown() {
    let (world, pat) = alone();
    let id = format!("h_{OTHER_COPY}");
    let message = claim_message("iss-1", &id, OTHER_COPY, &["a"], 0, 60);
    world.forge("iss-1", &message.replace("Abcd-Copy", "Abcd-Holder-Name: the.boss\nAbcd-Copy"), 0);
    for line in ["peers", "peers --json", "log iss-1", RESERVE] {
        pat.abcd(line).says(&id).never_says("boss");
    }
}

#[test]
fn install_finds_a_name_offline_and_says_where() {
    let world = World::new();
    let found = |name: &str, email: &str, prepare: &dyn Fn(Person) -> Person| {
        let person = prepare(with_address(&world, name, email));
        person.git("remote set-url origin https://forge.example/team/r.git");
        refused(&world, &person, RESERVE, 2).says("install --username");
        let said = person.with("GIT_ALLOW_PROTOCOL", "file").abcd("install").ok().stdout;
        let saved = person.try_git("config --local abcd.user").stdout.trim().to_owned();
        assert!(said.contains(if saved.is_empty() { "no name was found" } else { &saved }), "{said}");
        saved
    };
    let with_program = |program: &'static str, line: &'static str| {
        move |person: Person| {
            person.script(
                person.home.join("bin").join(program),
                &format!("[ \"$*\" = '{line}' ] && echo {program}_user"),
            );
            person
        }
    };
    assert_eq!(found("a", "a@example.com", &|person| person), "a@example.com");
    assert_eq!(found("b", "12-bob.s@users.noreply.gitlab.com", &|person| person), "bob.s");
    assert_eq!(found("c", "c@example.com", &with_program("gh", "config get user -h forge.example")), "gh_user");
    assert_eq!(found("d", "d@example.com", &with_program("glab", "config get user --host forge.example")), "glab_user");
    assert_eq!(found("e", "e@example.com", &|person| person.with("GITLAB_USER_LOGIN", "e.f")), "e.f");
    assert_eq!(
        found("f", "secret@example.com", &|person| person.with("GIT_AUTHOR_EMAIL", "f@example.com")),
        "f@example.com"
    );
    for (name, email) in
        [("g", "noreply@anthropic.com"), ("h", "root@build-7.internal"), ("i", "project_1_bot_2@noreply.gitlab.com")]
    {
        assert_eq!(found(name, email, &|person| person.with("GITHUB_ACTOR", "renovate[bot]")), "");
    }
}

#[test]
fn commits_carry_the_identity_that_git_would_and_never_a_hidden_address() {
    let world = World::new();
    let pat = with_address(&world, "pat", "secret@example.com");
    pat.git("config abcd.user pat");
    let signed = |person: &Person| {
        person.abcd(RESERVE).ok();
        signatures(&world)
    };
    assert_eq!(
        signed(&pat.with("GIT_AUTHOR_EMAIL", "env@example.com")),
        "pat <env@example.com>, pat <env@example.com>"
    );
    pat.git("config author.email open@example.com");
    assert_eq!(signed(&pat), "pat <open@example.com>, pat <open@example.com>");
    pat.git("config committer.email desk@example.com");
    assert_eq!(signed(&pat), "pat <open@example.com>, pat <desk@example.com>");

    // A hook of a commit by somebody else.
    pat.script(".git/hooks/post-commit", &format!("git abcd {RESERVE} --lease 3h"));
    pat.git("commit -q --allow-empty -m Theirs --author 'Quinn <quinn@example.com>'");
    assert!(
        world.lease("iss-1") == 180 && !signatures(&world).contains("uinn") && !signatures(&world).contains("secret")
    );
}

#[test]
fn a_person_called_devin_or_claude_is_a_person() {
    for name in ["Devin", "Claude"] {
        let world = World::new();
        let person = with_address(&world, name, "d.c@example.com");
        person.abcd("install").ok();
        person.abcd(RESERVE).ok().says("d.c@example.com");
        assert_eq!(signatures(&world), format!("{name} <d.c@example.com>, {name} <d.c@example.com>"));
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn reservations_are_signed_on_request() {
    let (world, pat) = alone();
    pat.sh("git config abcd.sign true && git config gpg.format ssh && git config user.signingKey ~/key").ok();
    refused(&world, &pat, RESERVE, 2).says("could not sign").says("no reservation was made");
    pat.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key && echo \"* $(cat ~/key.pub)\" >~/signers").ok();
    for flags in ["--footprint a", "--renew", "--release"] {
        pat.abcd(&format!("reserve iss-1 {flags}")).ok();
        pat.sh("git -c gpg.ssh.allowedSignersFile=~/signers verify-commit origin/abcd-reserved/iss-1").ok();
    }
    assert_eq!(row(&world.person("quinn"), "iss-1")["released_by"], "tombstone");
}

#[test]
fn a_managed_users_address_gives_their_login_and_a_machines_gives_no_name() {
    let world = World::new();
    for (name, email, saved) in [
        ("a", "123+octo_acme@users.noreply.github.com", "octo_acme"),
        ("b", "github-actions@github.com", ""),
        ("c", "ci-bot@example.com", ""),
        ("d", "openhands@all-hands.dev", ""),
    ] {
        let person = with_address(&world, name, email);
        person.abcd("install").ok();
        assert_eq!(person.try_git("config --local abcd.user").stdout.trim(), saved);
    }
}

#[test]
fn the_no_reply_address_that_commits_show_names_the_holder() {
    let (_world, pat) = alone();
    pat.git("config author.email 7+shown@users.noreply.github.com");
    pat.abcd("reserve --holder").ok().says("shown");
}
