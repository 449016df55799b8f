//! What is marked in an open file, and when.

use serde_json::json;

use super::{Editor, FILE, hover, team, text, uri};
use crate::world::OTHER_COPY;

const BOBS: &str = r#"Work from "bob" on "PROJ-2-names" changes these lines"#;

#[test]
fn a_hint_follows_its_lines_and_becomes_a_warning_when_an_edit_conflicts() {
    let (_world, ann, _) = team();
    ann.on_connection("");
    let file = uri(&ann, FILE);
    let mut editor = Editor::start(&ann);
    assert_eq!(editor.open(&file, &text("", &[])), [format!("hint 10-10: {BOBS}")]);
    assert_eq!(editor.type_at(&file, 2, 0, "new\nlines\n"), [format!("hint 12-12: {BOBS}")]);

    assert!(hover(&mut editor, &file, 10).is_null());
    let shown = hover(&mut editor, &file, 12);
    assert_eq!(shown["kind"], "plaintext");
    let lines = Vec::from_iter(shown["value"].as_str().unwrap().lines());
    assert!(lines[1].starts_with("\"Rename options\", ") && lines[1].ends_with(" ago"), "{lines:?}");
    assert_eq!([lines[0], lines[2]], [r#""bob" on "PROJ-2-names""#, "| bob"]);

    let marks = editor.type_at(&file, 12, 0, "mine ");
    assert!(marks.len() == 1 && marks[0].starts_with("warning 12-12: Your change conflicts"), "{marks:?}");
    assert!(ann.connections().is_empty());
}

#[test]
fn a_conflict_is_reported_exactly_where_git_finds_one() {
    let (_world, ann, _) = team();
    let mut editor = Editor::start(&ann);
    let file = uri(&ann, FILE);
    ann.write("../base", &text("", &[]));
    ann.write("../theirs", &text("bob", &[10]));
    for line in 7..=13 {
        let old = format!("line {line}\n");
        for new in ["ann\n", "bob\n", "", &format!("ann\n{old}")] {
            let mine = text("", &[]).replace(&old, new);
            ann.write("../mine", &mine);
            let git_conflicts = ann.try_git("merge-file -p ../mine ../base ../theirs").code != 0;
            let marks = editor.open(&file, &mine);
            assert_eq!(marks.iter().any(|mark| mark.starts_with("warning")), git_conflicts, "{line} {new:?} {marks:?}");
        }
    }
}

#[test]
fn committed_edits_conflict_too_but_the_targets_changes_do_not() {
    let (world, ann, _) = team();
    ann.commit(FILE, &text("ann", &[10]));
    assert!(Editor::start(&ann).open(&uri(&ann, FILE), &ann.read(FILE))[0].starts_with("warning 10-10"));

    world.land("Meanwhile", &[(FILE, &format!("top\n{}", text("main", &[10])))]);
    let cat = world.person("cat");
    assert_eq!(Editor::start(&cat).open(&uri(&cat, FILE), &cat.read(FILE)), [format!("hint 11-11: {BOBS}")]);
}

#[test]
fn it_notices_a_fetch_a_change_of_branch_and_a_merge_made_elsewhere() {
    let (_world, ann, bob) = team();
    let file = uri(&ann, FILE);
    let mut editor = Editor::start(&ann);
    editor.open(&file, &text("", &[]));
    bob.abcd("reserve --note 'new names'").ok();
    ann.git("fetch -q");
    let marks = editor.marks_when(&file, |marks| marks.len() == 2);
    assert!(marks[0].starts_with("warning 1-1: This file is reserved for PROJ-2 by bob until "), "{marks:?}");
    assert!(marks[0].ends_with(r#"with the note "new names""#), "{marks:?}");
    assert_eq!(marks[1], r#"hint 10-10: Work from bob on "PROJ-2-names" (PROJ-2) changes these lines"#);

    // On his branch, his changes are her own work. The reservation is still his.
    ann.git("switch -q PROJ-2-names");
    editor.marks_when(&file, |marks| marks.len() == 1);
    bob.git("push -q origin HEAD:main");
    ann.git("fetch -q");
    editor.marks_when(&file, <[String]>::is_empty);
}

#[test]
fn another_worktrees_uncommitted_lines_are_marked_as_they_change() {
    let (_world, ann, _) = team();
    ann.git("worktree add -q ../side -b side origin/main");
    let file = uri(&ann, FILE);
    let mut editor = Editor::start(&ann);
    assert_eq!(editor.open(&file, &text("", &[])).len(), 1);
    ann.write("../side/src/a.rs", &text("side", &[3]));
    let marks = editor.marks_when(&file, |marks| marks.len() == 2);
    assert_eq!(marks[0], r#"hint 3-3: Work from your worktree "~/side" on "side" changes these lines"#);
    assert!(hover(&mut editor, &file, 3)["value"].as_str().unwrap().ends_with("not committed yet\n| side"));

    // A file of that worktree is judged as that worktree's, though it is outside the editor's folder.
    let marks = editor.open(&uri(&ann.at("../side"), FILE), &text("side", &[3]));
    assert_eq!(marks, [format!("hint 10-10: {BOBS}")]);
}

#[test]
fn shared_and_ignored_files_and_ones_own_work_are_quiet() {
    let (world, ann, bob) = team();
    world.land("Share", &[(".gitattributes", "src/a.rs abcd-shared\n"), (".gitignore", "*.log\n")]);
    bob.abcd("reserve --add docs").ok();
    ann.commit("src/b.rs", "ann\n");
    ann.sh("git pull -q --no-rebase --no-edit origin main && git push -q origin HEAD && git abcd reserve").ok();
    let mut editor = Editor::start(&ann);
    assert_eq!(editor.open(&uri(&ann, "docs/guide.md"), "guide\n").len(), 1);
    for (path, content) in [(FILE, text("ann", &[10])), ("docs/out.log", String::new()), ("src/b.rs", "x".into())] {
        assert_eq!(editor.open(&uri(&ann, path), &content), [""; 0], "{path}");
    }
}

#[test]
fn line_endings_a_byte_order_mark_and_wide_characters_change_nothing() {
    let (world, ann, bob) = team();
    let path = "src/é [1] #%.rs";
    let base = "\u{feff}one\r\n😀😀\r\nthree\r\nfour\r\n";
    world.land("Odd", &[(path, base)]);
    bob.git("pull -q --no-rebase --no-edit origin main");
    bob.write(path, &base.replace("four", "bob"));
    bob.sh("git commit -qam Four && git push -q origin HEAD").ok();
    ann.git("pull -q origin main");
    ann.git("fetch -q");
    let file = uri(&ann, path);
    let mut editor = Editor::start(&ann);
    for text in ["one\n😀😀\nthree\nfour", base] {
        assert_eq!(editor.open(&file, text), [format!("hint 4-4: {BOBS}")]);
    }
    assert_eq!(editor.type_at(&file, 2, 2, "\r\n"), [format!("hint 5-5: {BOBS}")]);
}

#[test]
fn large_binary_and_filtered_files_get_only_the_first_line_warning() {
    let (world, ann, bob) = team();
    let large = "line\n".repeat(250_000);
    let files = [("large", large.as_str()), ("binary", "a\0b\n"), ("stored.lfs", "pointer\n")];
    world.land("Odd", &[&files[..], &[(".gitattributes", "*.lfs filter=other\n")]].concat());
    bob.sh("git pull -q --no-rebase --no-edit origin main && echo x | tee -a large binary stored.lfs").ok();
    bob.sh("git commit -qam Odd && git push -q origin HEAD && git abcd reserve").ok();
    ann.sh("git pull -q origin main && git fetch -q").ok();
    let mut editor = Editor::start(&ann);
    for (path, content) in files.into_iter().chain([(FILE, large.as_str())]) {
        let marks = editor.open(&uri(&ann, path), content);
        assert!(marks.len() == 1 && marks[0].starts_with("warning 1-1: This file is reserved"), "{path}: {marks:?}");
    }
}

#[test]
fn a_deleted_file_is_marked_on_its_first_line() {
    let (_world, ann, bob) = team();
    bob.sh("git rm -q src/a.rs && git commit -qm Remove && git push -q origin HEAD").ok();
    ann.git("fetch -q");
    let marks = Editor::start(&ann).open(&uri(&ann, FILE), &text("ann", &[15]));
    assert!(marks[0].starts_with("warning 1-1") && marks[0].ends_with("deletes or renames this file"), "{marks:?}");
}

#[test]
fn other_peoples_text_cannot_become_markdown_or_a_link() {
    let (world, ann, bob) = team();
    let link = "[click](command:run)";
    bob.write(FILE, &text(&format!("````\n{link}\u{1b}[2J"), &[10]));
    bob.sh("git commit -qam '![x](https://example.com/x) ```' && git push -q origin HEAD").ok();
    world.hold("iss-7", "eve", OTHER_COPY, &[&format!("docs/{link}")], -5, 60);
    ann.git("fetch -q");
    let markdown = json!({"textDocument": {"hover": {"contentFormat": ["markdown"]}}});
    let mut editor = Editor::start_with(&ann, json!({"rootUri": uri(&ann, ""), "capabilities": markdown}));
    let file = uri(&ann, FILE);
    editor.open(&file, &text("", &[]));
    let shown = hover(&mut editor, &file, 10)["value"].as_str().unwrap().to_owned();
    let inside = shown.strip_prefix("`````text\n").and_then(|rest| rest.strip_suffix("\n`````")).unwrap();
    assert!(inside.contains(link) && !inside.contains("`````") && !inside.contains('\u{1b}'), "{shown}");

    let linked = uri(&ann, &format!("docs/{link}"));
    editor.open(&linked, "");
    super::run(&mut editor, "abcd.reserveFile", &linked);
    assert!(!super::message(&mut editor, "eve").contains("]("));
}

#[test]
fn a_sparse_worktree_does_not_seem_to_delete_what_it_leaves_out() {
    let (_world, ann, _) = team();
    ann.git("worktree add -q ../side -b side origin/main");
    ann.at("../side").git("sparse-checkout set docs");
    assert_eq!(Editor::start(&ann).open(&uri(&ann, FILE), &text("ann", &[3])), [format!("hint 10-10: {BOBS}")]);
}
