//! The language server, driven as an editor drives it.

mod actions;
pub mod client;
mod folders;
mod marks;
mod real_editors;

use serde_json::{Value, json};

use self::client::{Editor, uri};
use crate::world::{Person, World};

const FILE: &str = "src/a.rs";

/// Returns a text of 20 lines, in which the lines with these numbers have been changed by `who`.
fn text(who: &str, changed: &[usize]) -> String {
    (1..=20).map(|line| if changed.contains(&line) { format!("{who}\n") } else { format!("line {line}\n") }).collect()
}

/// Makes a team in which Bob has pushed a change to line 10 of [`FILE`], and Ann has fetched it onto her own branch.
fn team() -> (World, Person, Person) {
    let world = World::new();
    world.land("Lines", &[(FILE, &text("", &[]))]);
    let bob = world.person("bob");
    bob.git("switch -qc PROJ-2-names");
    bob.write(FILE, &text("bob", &[10]));
    bob.sh("git commit -qam 'Rename options' && git push -q origin HEAD").ok();
    let ann = world.person("ann");
    ann.git("switch -qc PROJ-1");
    (world, ann, bob)
}

fn hover(editor: &mut Editor, uri: &str, line: usize) -> Value {
    let params = json!({"textDocument": {"uri": uri}, "position": {"line": line - 1, "character": 1}});
    editor.ask("textDocument/hover", params)["contents"].clone()
}

/// Waits for a message to the person that has these words, and returns all of it.
#[track_caller]
fn message(editor: &mut Editor, words: &str) -> String {
    let shown = editor.wait_for("window/showMessage", |shown| shown["message"].as_str().unwrap().contains(words));
    shown["message"].as_str().unwrap().to_owned()
}

fn run(editor: &mut Editor, command: &str, uri: &str) {
    editor.ask("workspace/executeCommand", json!({"command": command, "arguments": [uri]}));
}

#[test]
fn the_extension_has_the_version_of_the_programs() {
    let manifest: Value = serde_json::from_str(include_str!("../../../helpers/vscode/package.json")).unwrap();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}
