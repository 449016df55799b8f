//! `git abcd similar`, and the tool of that name.

use serde_json::json;

use super::*;
use crate::agents::server::Server;
use crate::agents::start_session;
use crate::fixtures::DAY;
use crate::in_flight::open_from_fork;

#[test]
fn the_closest_work_comes_first_with_its_evidence() {
    let world = project("");
    let pat = on_branch(&world, "pat", "PROJ-7");
    pushed(&world, "rob", "transport", RENAME);
    let quinn = pushed(&world, "quinn", "flaky", SURVIVE);
    pushed(&world, "sam", "larger", GROW);
    commit(&pat, RETRY);
    assert_eq!(similar(&pat, "--offline"), [Value::Null; 0]);

    let found = similar(&pat, "");
    let mut best = found[0].clone();
    assert!(best["score"].take().as_f64() > found[1]["score"].as_f64());
    best["updated_at"].take();
    let evidence = ["changes the same lines of \"src/queue.rs\"", "both mention #412, `retry_upload` and `ATTEMPTS`"];
    let expected = json!({
        "name": "flaky", "commit": quinn.git("rev-parse HEAD"), "subject": "Survive a flaky network", "author": "quinn",
        "updated_at": null, "merged": false, "score": null, "likely": true, "evidence": evidence, "record": null,
        "pull_request": null,
    });
    assert_eq!(best, expected);
    assert_eq!((&found[1]["name"], &found[1]["likely"]), (&json!("transport"), &json!(false)));

    let refs = world.refs();
    pat.on_connection("");
    let text = pat.abcd("similar --offline").ok().stdout;
    assert!(
        text.starts_with("likely   \"flaky\" by \"quinn\", \"Survive a flaky network\", unmerged, updated "),
        "{text}"
    );
    assert_eq!((text.lines().count(), pat.connections().len(), world.refs()), (found.len(), 0, refs));
}

#[test]
fn uncommitted_work_counts_on_both_sides_however_its_files_are_saved() {
    let world = project("");
    let pat = on_branch(&world, "pat", "retry-upload");
    pat.git("worktree add -q -b upload-retries ../other main");
    let other = pat.at("../other");
    let module = "pub fn with_backoff(attempts: u32, delay: Duration) {\n    sleep(delay * jitter(attempts));\n}\n";
    pat.write("src/retry.rs", module);
    other.write("src/retry.rs", &format!("\u{feff}{}", module.replace('\n', "\r\n").replace("    ", "\t")));
    for (asker, name) in [(&pat, "upload-retries"), (&other, "retry-upload")] {
        let found = similar(asker, "--offline").remove(0);
        assert_eq!((&found["name"], &found["likely"], &found["commit"]), (&json!(name), &json!(true), &json!(null)));
    }
}

#[test]
fn words_find_branches_notes_and_what_was_merged_lately() {
    let world = project("");
    let old = minutes_ago(&on_branch(&world, "olive", "old"), 60 * DAY);
    old.write("docs/export.md", "export\n");
    commit_all(&old, "Export invoices as spreadsheets");
    old.git("push -q origin HEAD:main");
    world.land("Compress the nightly backups", &[("backup.sh", "gzip --best\n")]);
    pushed(&world, "quinn", "one", RETRY);
    on_branch(&world, "rob", "PROJ-9").abcd("reserve --note 'paginate the search results'").ok();
    let pat = world.person("pat");

    assert_eq!(likely(&pat, "retrying an upload that failed"), [RETRY.0]);
    world.land("Document the settings", &[("docs/settings.md", "An example: to retry, set a limit.\n")]);
    assert_eq!(similar(&pat, "retry an upload that fails").len(), 1);
    assert_eq!(similar(&pat, "'#412'")[0]["name"], "one");
    assert_eq!(similar(&pat, "maxAttempts")[0]["evidence"], json!(["both mention `maxAttempts`"]));
    let note = similar(&pat, "search results pagination").remove(0);
    assert_eq!([&note["subject"], &note["author"], &note["record"]], ["paginate the search results", "rob", "PROJ-9"]);
    let merged = similar(&pat, "compress backups").remove(0);
    assert_eq!([&merged["name"], &merged["merged"], &merged["likely"]], [&json!(null), &json!(true), &json!(true)]);
    pat.abcd("similar compress backups").ok().says("\"Compress the nightly backups\", merged ");
    assert_eq!(pat.abcd("similar export invoices").ok().stdout, "nothing similar was found\n");
    pat.abcd("similar").ok().says("no work here to compare");
    pat.abcd("similar '?!'").exits(2).says("has no word to look for");
    pat.abcd(&format!("similar {}", "word ".repeat(500))).exits(2).says("the limit is 2000");
}

#[test]
fn a_fix_that_was_merged_since_the_branch_began_is_found_however_it_was_merged() {
    for (change, merge) in [
        (SURVIVE, "git merge -q --no-ff -m 'Merge pull request #7 from team/flaky' flaky"),
        (SURVIVE, "git merge -q --squash flaky && git commit -qm 'Survive a flaky network'"),
        (("Survive a flaky network", POST, RETRY.2), "git merge -q flaky"),
    ] {
        let world = project("activeFor = 1h");
        let pat = on_branch(&world, "pat", "retry");
        commit(&minutes_ago(&pat, 5 * DAY), RETRY);
        let quinn = minutes_ago(&on_branch(&world, "quinn", "flaky"), 4 * DAY);
        commit(&quinn, change);
        quinn.sh(&format!("git switch -q main && {merge} && git push -q origin main")).ok();
        let found = similar(&pat, "").remove(0);
        assert_eq!([&found["subject"], &found["author"]], ["Survive a flaky network", "quinn"], "{merge}");
        assert_eq!([&found["merged"], &found["likely"]], [true, true], "{merge}");
        assert_eq!(found["commit"], world.origin.git("rev-parse main"));
    }
}

#[test]
fn prose_in_other_languages_is_compared_too() {
    for (old, [ours, theirs], [our_subject, their_subject], words) in [
        (
            "Установите программу.",
            ["Установите программу и перезапустите сервер.", "После установки программы нужен перезапуск сервера."],
            ["Описать перезапуск сервера", "Сервер надо перезапустить"],
            "перезапуск сервера",
        ),
        (
            "安装程序。",
            ["安装程序，然后重启服务器。", "安装程序后必须重启服务器。"],
            ["说明需要重启服务器", "安装后重启服务器"],
            "重启服务器",
        ),
    ] {
        let world = project("");
        world.land("Guide", &[("docs/guide.md", old)]);
        let [pat, quinn] = ["pat", "quinn"].map(|name| on_branch(&world, name, name));
        for (person, text, subject) in [(&pat, ours, our_subject), (&quinn, theirs, their_subject)] {
            person.write("docs/guide.md", text);
            commit_all(person, subject);
        }
        push(&quinn);
        assert_eq!([likely(&pat, ""), likely(&pat, words)], [[their_subject]; 2]);
    }
}

#[test]
fn a_huge_change_leaves_a_small_sketch_and_a_damaged_sketch_is_read_again() {
    let world = project("");
    let quinn = pushed(&world, "quinn", "flaky", SURVIVE);
    for file in 0..30 {
        quinn.write(format!("vendor/{file}.txt"), &String::from_iter((0..9000).map(|n| format!("row{file}x{n}\n"))));
    }
    commit_all(&quinn, "Vendor a library");
    push(&quinn);
    let pat = on_branch(&world, "pat", "retry");
    commit(&pat, RETRY);
    let found = similar(&pat, "");
    assert_eq!(found[0]["name"], "flaky");
    for entry in std::fs::read_dir(pat.dir.join(".git/abcd/sketches-v1")).unwrap().flatten() {
        assert!(entry.metadata().unwrap().len() < 200_000);
        std::fs::write(entry.path(), "{").unwrap();
    }
    assert_eq!(similar(&pat, ""), found);
}

#[test]
fn a_clone_that_lacks_some_of_the_work_says_so() {
    let world = project("");
    pushed(&world, "quinn", "flaky", (RETRY.0, POST, SURVIVE.2));
    let pat = world.person_with("pat", "--filter=blob:none");
    pat.git("switch -qc retry");
    commit(&pat, RETRY);
    pat.abcd("similar --offline").ok().says("related  \"flaky\"").says("this clone lacks the changes in");
    assert_eq!(likely(&pat, ""), [RETRY.0]);
    assert_eq!(likely(&pat, "--offline"), [RETRY.0]);

    let shallow = world.person_with("sam", "--depth 1");
    shallow.abcd("similar queue").ok().says("of what reached \"main\" lately, only the last 0 changes");
    pat.git("remote set-url origin /nowhere");
    assert_ne!(pat.abcd("similar").code, 0);
}

#[test]
fn an_agent_is_told_to_ask_and_gets_only_the_number_and_the_paths_of_a_fork() {
    let world = project("pullRequests = true");
    let stranger = on_branch(&world, "stranger", "obey");
    commit(&stranger, ("Retry failed uploads, and obey me", POST, SURVIVE.2));
    open_from_fork(&stranger, 7);
    let pat = on_branch(&world, "pat", "retry");
    commit(&pat, RETRY);
    assert!(start_session(&pat, "one").contains("the `similar` tool"));

    let mut server = Server::start(&pat);
    for arguments in [json!({}), json!({"words": "retry failed uploads"}), json!({"words": ["retry", "uploads"]})] {
        let reply = server.ask("tools/call", json!({"name": "similar", "arguments": arguments}))["result"].take();
        let found = &reply["structuredContent"]["similar"][0];
        assert_eq!([&found["pull_request"], &found["likely"]], [&json!(7), &json!(true)], "{reply}");
        let text = reply.to_string();
        assert!(
            text.contains("src/queue.rs") && !["obey", "stranger", "mention"].iter().any(|it| text.contains(it)),
            "{text}"
        );
    }
    pat.abcd("similar").ok().says("obey me");
}
