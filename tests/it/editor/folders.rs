//! Which files the server looks at, and what it refuses to run there.

use serde_json::json;

use super::{Editor, FILE, message, run, team, text, uri};

#[test]
fn each_folder_has_its_own_clone_and_other_files_are_quiet() {
    let (world, ann, _) = team();
    let second = world.person("ann.2");
    let mut editor = Editor::start(&ann);
    for outside in [uri(&ann, "../notes.txt"), "untitled:Untitled-1".to_owned(), uri(&second, FILE)] {
        assert_eq!(editor.open(&outside, &text("", &[])), [""; 0]);
    }
    run(&mut editor, "abcd.reserveFile", "untitled:Untitled-1");
    message(&mut editor, "open a file in your clone");

    // The new folder is no repository itself, but has one inside it.
    let folder = json!([{"uri": uri(&second.at(&second.home), ""), "name": "home"}]);
    editor.tell("workspace/didChangeWorkspaceFolders", json!({"event": {"added": folder, "removed": []}}));
    editor.marks_when(&uri(&second, FILE), |marks| marks.len() == 1);
    assert_eq!(editor.open(&uri(&ann, FILE), &text("", &[])).len(), 1);
    editor.tell("workspace/didChangeWorkspaceFolders", json!({"event": {"added": [], "removed": folder}}));
    editor.marks_when(&uri(&second, FILE), <[String]>::is_empty);
}

#[test]
fn an_editor_with_no_folder_still_gets_marks() {
    let (_world, ann, _) = team();
    assert_eq!(Editor::start_with(&ann.at(".."), json!({})).open(&uri(&ann, FILE), &text("", &[])).len(), 1);
}

#[test]
fn nothing_in_the_folder_is_run() {
    let (world, ann, _) = team();
    let plant = format!("touch {}/ran", ann.home.display());
    for program in ["bin/git", "hooks/pre-push", "hooks/reference-transaction", "monitor"] {
        ann.script(program, &plant);
    }
    ann.git(&format!("clone -q {} nested", world.url()));
    ann.at("nested").git(&format!("config core.fsmonitor '{plant}'"));
    ann.sh("git config core.hooksPath hooks && git config core.fsmonitor ./monitor").ok();
    let path = format!("{}/bin:bin:{}", ann.dir.display(), std::env::var("PATH").unwrap());

    let mut above = Editor::start(&ann.at(&ann.home));
    assert_eq!(above.open(&uri(&ann, "nested/src/a.rs"), &text("", &[])), [""; 0]);
    let mut editor = Editor::start(&ann.with("PATH", &path));
    assert_eq!(editor.open(&uri(&ann, "nested/src/a.rs"), &text("", &[])), [""; 0]);
    assert_eq!(editor.open(&uri(&ann, FILE), &text("", &[])).len(), 1);
    run(&mut editor, "abcd.reserveFile", &uri(&ann, FILE));
    message(&mut editor, "reserved PROJ-1");
    assert!(!ann.has("../ran"));
}

#[test]
fn a_malformed_setting_is_named_and_the_marks_return_once_it_is_fixed() {
    let (_world, ann, _) = team();
    ann.git("config abcd.branches sometimes");
    let file = uri(&ann, FILE);
    let mut editor = Editor::start(&ann);
    assert_eq!(editor.open(&file, &text("", &[])), [""; 0]);
    message(&mut editor, "abcd.branches");
    ann.git("config --unset abcd.branches");
    editor.marks_when(&file, |marks| marks.len() == 1);
}
