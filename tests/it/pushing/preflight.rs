//! A receipt stands for one commit, checked as it is.

use super::hooked;
use crate::world::World;

#[test]
fn a_pass_writes_a_receipt_that_counts_from_any_worktree() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.git("worktree add -q ../side");
    let side = pat.at("../side");
    side.commit(".gitignore", "built\n");
    pat.git("config abcd.preflight 'echo checking && test -f .gitignore && touch built'");
    let head = side.git("rev-parse HEAD");
    assert_eq!(side.at("src").abcd("preflight --json").ok().says("checking").json()["commit"], head);
    let receipt = pat.read(format!(".git/worktrees/side/abcd-state/preflight-receipts/{head}"));
    assert!(receipt.starts_with(&format!("commit {head}\nminted 2")), "{receipt}");
    assert_eq!(side.git("status --porcelain"), "");
    pat.git("push origin side");
}

#[test]
fn a_receipt_counts_where_the_git_directory_lies_elsewhere() {
    let world = World::new();
    let pat = world.person_with("pat", "--separate-git-dir elsewhere");
    pat.abcd("install").ok();
    pat.git("worktree add -q ../side");
    pat.git("config abcd.preflight true");
    pat.commit("new", "new\n");
    pat.abcd("preflight").ok();
    pat.git("push origin main");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn no_receipt_is_written_unless_the_commit_itself_passed() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.abcd("preflight").exits(2).says("abcd.preflight is not set");
    for (check, why) in [
        ("exit 3", "failed"),
        ("kill -9 $$", "failed"),
        ("git commit -qm Moved --allow-empty", "HEAD changed"),
        ("echo edit >>README.md", "\"README.md\" changed"),
        ("touch stray", "\"stray\" changed"),
        ("echo edit >README.md && git checkout -q README.md", "\"README.md\" changed"),
    ] {
        pat.sh("git reset -q --hard && git clean -qf && touch -t 202001010000 README.md").ok();
        pat.run("git", &["config", "abcd.preflight", check]).ok();
        pat.abcd("preflight").exits(2).says("no receipt was written").says(why);
    }
    pat.git("config abcd.preflight 'touch ~/ran'");
    pat.git("config status.showUntrackedFiles no");
    pat.write("unsaved", "work\n");
    pat.abcd("preflight").exits(2).says("\"unsaved\" is not committed");
    assert!(!pat.home.join("ran").exists() && !pat.dir.join(".git/abcd-state/preflight-receipts").exists());
}

#[test]
fn a_receipt_that_is_tracked_or_names_another_commit_does_not_count() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.git("config abcd.preflight false");
    pat.commit("new", "new\n");
    let head = pat.git("rev-parse HEAD");
    let receipt = format!(".abcd/.work.local/preflight-receipts/{head}");
    pat.write(&receipt, &format!("commit {}\n", pat.git("rev-parse HEAD~1")));
    pat.try_git("push origin main").exits(1).says("no passing preflight");
    pat.write(&receipt, &format!("commit {head}\nminted 2026-01-01T00:00:00Z\n"));
    pat.git("push --dry-run origin main");
    pat.git(&format!("add -f {receipt}"));
    pat.try_git("push origin main").exits(1).says("no passing preflight");
}
