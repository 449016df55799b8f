//! What a person can do from the editor, and what the server does by itself when a setting says so.

use serde_json::{Value, json};

use super::{Editor, FILE, message, run, team, text, uri};

/// Returns the commands that are offered for a file.
fn offered(editor: &mut Editor, uri: &str, context: Value) -> Vec<String> {
    let actions = editor.ask("textDocument/codeAction", json!({"textDocument": {"uri": uri}, "context": context}));
    actions.as_array().unwrap().iter().map(|action| action["command"].as_str().unwrap().to_owned()).collect()
}

fn save(editor: &mut Editor, uri: &str) {
    editor.tell("textDocument/didSave", json!({"textDocument": {"uri": uri}}));
}

#[test]
fn a_file_is_reserved_and_released_and_the_status_follows() {
    let (world, ann, _) = team();
    ann.write("secret.rs", "x");
    let options = json!({"rootUri": uri(&ann, ""), "initializationOptions": {"status": true}});
    let mut editor = Editor::start_with(&ann, options);
    let file = uri(&ann, "src/b.rs");
    editor.open(&file, "b\n");
    editor.wait_for("abcd/status", |sent| sent["status"]["label"] == "not reserved");
    assert_eq!(offered(&mut editor, &file, json!({"diagnostics": []})), ["abcd.reserveFile", "abcd.refresh"]);
    assert_eq!(offered(&mut editor, &file, json!({"diagnostics": [], "triggerKind": 2})), [""; 0]);

    run(&mut editor, "abcd.reserveFile", &file);
    assert!(message(&mut editor, "reserved PROJ-1").ends_with(r#"added "src/b.rs""#));
    assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["src/b.rs"]);
    editor.wait_for("abcd/status", |sent| sent["status"]["state"] == "live");
    crate::world::wait_for("the offer to release", || offered(&mut editor, &file, json!({}))[0] == "abcd.releaseFile");

    run(&mut editor, "abcd.releaseFile", &file);
    message(&mut editor, r#"dropped "src/b.rs""#);
    ann.git("add secret.rs");
    run(&mut editor, "abcd.reserve", &file);
    message(&mut editor, r#"added "secret.rs""#);
    run(&mut editor, "abcd.release", &file);
    message(&mut editor, "released PROJ-1");
    assert!(world.is_released("PROJ-1"));
}

#[test]
fn a_refresh_fetches_and_a_refusal_says_who_has_the_file() {
    let (_world, ann, bob) = team();
    let file = uri(&ann, FILE);
    let mut editor = Editor::start(&ann);
    editor.open(&file, &text("", &[]));
    bob.abcd("reserve").ok();
    run(&mut editor, "abcd.refresh", &file);
    editor.marks_when(&file, |marks| marks.len() == 2);
    run(&mut editor, "abcd.reserveFile", &file);
    assert!(message(&mut editor, "is reserved for PROJ-2 by bob").contains("Next: "));
}

#[test]
fn typing_is_answered_while_the_remote_hangs() {
    let (_world, ann, _) = team();
    ann.on_connection("touch ~/called; until [ -e ~/go ]; do sleep 0.05; done");
    let file = uri(&ann, FILE);
    let mut editor = Editor::start(&ann);
    editor.open(&file, &text("", &[]));
    run(&mut editor, "abcd.refresh", &file);
    crate::world::wait_for("the call", || ann.has("../called"));
    assert!(editor.type_at(&file, 1, 0, "\n")[0].starts_with("hint 11-11"));
    assert_eq!(editor.open(&uri(&ann, "src/b.rs"), "b\n"), [""; 0]);
    ann.write("../go", "");
    message(&mut editor, "fetched");
}

#[test]
fn the_first_save_reserves_only_under_ones_own_setting_and_after_install() {
    let (world, ann, _) = team();
    world.land("Try to set it for everybody", &[(".abcdconfig", "[abcd]\nreserveOnSave = true\n")]);
    ann.git("fetch -q");
    ann.write("src/b.rs", "ann\n");
    ann.write("secret.rs", "x");
    let file = uri(&ann, "src/b.rs");
    // Jobs are done in order, so once a refresh has finished, so has anything that a save started.
    let saved_twice = || {
        let mut editor = Editor::start(&ann);
        editor.open(&file, "ann\n");
        save(&mut editor, &file);
        save(&mut editor, &file);
        run(&mut editor, "abcd.refresh", &file);
        message(&mut editor, "fetched");
        editor
    };
    ann.git("config abcd.reserveOnSave true");
    message(&mut saved_twice(), "`git abcd install`");
    ann.sh("git config --unset abcd.reserveOnSave && git abcd install").ok();
    saved_twice();
    assert_eq!(world.tip("PROJ-1"), None);

    ann.git("config abcd.reserveOnSave true");
    let (mut editor, secret) = (Editor::start(&ann), uri(&ann, "secret.rs"));
    editor.open(&secret, "x");
    save(&mut editor, &secret);
    run(&mut editor, "abcd.refresh", &secret);
    message(&mut editor, "fetched");
    message(&mut saved_twice(), "reserved PROJ-1");
    assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["src/b.rs"]);
    assert_eq!(world.origin.git("rev-list --count abcd-reserved/PROJ-1"), "1");
}

#[test]
fn auto_fetch_keeps_the_marks_up_to_date() {
    let (_world, ann, bob) = team();
    ann.sh("git abcd install && git config abcd.autoFetch 1s").ok();
    bob.sh("git abcd reserve && sleep 1").ok();
    let file = uri(&ann, FILE);
    let mut editor = Editor::start(&ann);
    if editor.open(&file, &text("", &[])).len() < 2 {
        editor.marks_when(&file, |marks| marks.len() == 2);
    }
}

#[test]
fn a_colleagues_whole_version_can_be_read() {
    let (_world, ann, _) = team();
    let file = uri(&ann, FILE);
    let mut editor = Editor::start(&ann);
    editor.open(&file, &text("", &[]));
    let titles = editor.ask("abcd/versions", json!({"textDocument": {"uri": file}}));
    let version = editor.ask("abcd/version", json!({"textDocument": {"uri": file}, "title": titles[0]}));
    assert_eq!(version, text("bob", &[10]));
}

#[test]
fn malformed_messages_get_an_answer_and_the_exit_code_follows_the_protocol() {
    let (_world, ann, _) = team();
    let file = uri(&ann, FILE);
    for (shuts_down, code) in [(true, 0), (false, 1)] {
        let mut editor = Editor::start(&ann);
        editor.open(&file, "");
        for params in [json!(null), json!([1]), json!({"textDocument": {"uri": file}, "contentChanges": 7})] {
            editor.tell("textDocument/didChange", params.clone());
            editor.tell("workspace/didChangeWorkspaceFolders", params.clone());
            assert!(editor.ask("textDocument/hover", params.clone()).is_null());
            assert_eq!(editor.ask("workspace/executeCommand", params.clone()), -32602);
            assert_eq!(editor.ask("textDocument/rename", params), -32601);
        }
        if shuts_down {
            editor.ask("shutdown", json!(null));
        }
        editor.tell("exit", json!(null));
        assert_eq!(editor.server.wait().unwrap().code(), Some(code));
    }
}

#[test]
fn a_message_that_is_not_unicode_is_skipped_with_a_warning() {
    let (_world, ann, _) = team();
    let mut editor = Editor::start(&ann);
    for odd in [&b"\xe9"[..], br"\ud83d"] {
        let body = [br#"{"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": ""#, odd, br#""}"#].concat();
        let frame = [format!("Content-Length: {}\r\n\r\n", body.len()).into_bytes(), body].concat();
        std::io::Write::write_all(&mut editor.input, &frame).unwrap();
        message(&mut editor, "not valid Unicode");
    }
    assert_eq!(editor.open(&uri(&ann, FILE), &text("", &[])).len(), 1);
}

#[test]
fn quick_fixes_are_offered_and_nothing_is_reserved_after_a_shutdown() {
    let (world, ann, _) = team();
    ann.sh("git abcd install && git config abcd.reserveOnSave true").ok();
    let file = uri(&ann, FILE).replace("file://", "file:");
    let mut editor = Editor::start(&ann);
    assert_eq!(editor.open(&file, &text("", &[])).len(), 1);
    let mut actions = |kind: &str, source: &str| {
        let context = json!({"only": [kind], "diagnostics": [{"source": source}]});
        editor.ask("textDocument/codeAction", json!({"textDocument": {"uri": file}, "context": context}))
    };
    let fix = actions("quickfix", "git-abcd")[0].take();
    assert_eq!([&fix["kind"], &fix["command"]["command"]], ["quickfix", "abcd.reserveFile"]);
    assert_eq!([actions("refactor", "git-abcd"), actions("quickfix", "rustc")], [json!([]), json!([])]);

    editor.ask("shutdown", json!(null));
    editor.tell("textDocument/didSave", json!({"textDocument": {"uri": file}}));
    assert_eq!(editor.ask("workspace/executeCommand", fix["command"].clone()), -32600);
    editor.tell("exit", json!(null));
    assert!(editor.server.wait().unwrap().success());
    assert_eq!(world.tip("PROJ-1"), None);
}

#[test]
fn an_absurd_length_ends_the_server_with_its_limit() {
    let (_world, ann, _) = team();
    for length in ["99999999999999", "99999999999999999999999", "-1"] {
        let run = ann.feed(crate::world::ABCD, &["lsp"], format!("Content-Length: {length}\r\n\r\n{{}}"));
        run.exits(2).says("no Content-Length of up to 64 MiB");
    }
}
