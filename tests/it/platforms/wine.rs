//! The build for Windows, under Wine, with a Windows build of git and a Linux git daemon.
//!
//! No shell works under Wine, so nothing here runs the shim, a kept hook or the demo.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::agents::server::Server;
use crate::agents::{Reply, reply};
use crate::editor::client::Editor;
use crate::world::{Person, Run, World, wait_for};

/// An origin that a git daemon serves, with Win on Windows and Lin on Linux.
struct Team {
    daemon: Child,
    win: Person,
    lin: Person,
    world: World,
}

/// Returns the name that a Linux path has under Wine.
fn on_drive(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap()
}

impl Team {
    fn new() -> Self {
        let world = World::new();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let options = ["--export-all", "--enable=receive-pack", "--listen=127.0.0.1", "--base-path=.."];
        let program = format!("{}/git-daemon", world.origin.git("--exec-path"));
        let mut daemon = world.origin.command(&program, &options);
        let daemon = daemon.arg(format!("--port={}", address.port())).stderr(Stdio::null()).spawn().unwrap();
        wait_for("the daemon", || TcpStream::connect(address).is_ok());

        let mut win = world.person("win");
        let git_dir = format!("{}/git/bin", variable("WINE_DIR"));
        let programs = variable("WINDOWS_PROGRAMS");
        for (name, dir) in [("git", &git_dir), ("git-abcd", &programs)] {
            win.script(win.home.join("bin").join(name), &format!("exec \"$WINELOADER\" '{dir}/{name}.exe' \"$@\""));
        }
        for name in ["WINELOADER", "WINESERVER", "WINEPREFIX", "WINEDLLOVERRIDES", "WINEDEBUG"] {
            win = win.with(name, &variable(name));
        }
        win.program = win.home.join("bin/git-abcd");
        let path = [git_dir, programs].map(|dir| on_drive(dir.as_ref())).join(";");
        let win = win.with("WINEPATH", &path).with("WINEHOME", &on_drive(&win.home)).with("LANG", "C.UTF-8");
        // The clone has a space in its path, and CRLF in its files, as is usual on Windows.
        win.git(&format!("clone -q -c core.autocrlf=true git://{address}/origin.git '../My Repo'"));
        assert_eq!(win.read("../My Repo/src/a.rs"), "a\r\n");
        Self { daemon, win: Person { dir: win.home.join("My Repo"), ..win }, lin: world.person("lin"), world }
    }

    /// Makes a team in which Lin has reserved `src/a.rs` and pushed a change to it, and Win has fetched that.
    fn with_lins_work() -> Self {
        let team = Self::new();
        team.lin.git("switch -qc PROJ-2");
        team.lin.commit("src/a.rs", "lin\n");
        team.lin.git("push -q origin HEAD");
        team.lin.abcd("reserve").ok();
        team.win.git("switch -qc PROJ-1");
        team.win.git("fetch -q");
        team
    }

    fn hook(&self, cwd: &str, path: &str) -> Reply {
        let input = json!({"file_path": path, "content": "x"});
        let payload = json!({"hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": "Write", "tool_input": input});
        let run = self.win.feed("git-abcd", &["hook", "claude"], payload.to_string()).ok();
        reply(&if run.stdout.is_empty() { Value::Null } else { run.json() })
    }

    /// Lists the ways in which a program on Windows may name `src/a.rs`.
    fn spellings(&self) -> Vec<String> {
        let full = on_drive(&self.win.dir.join("src/a.rs"));
        let from_git_bash = format!("/z{}/src/a.rs", self.win.dir.display());
        let relative = [r"src\a.rs", r".\docs\..\SRC\A.RS"].map(str::to_owned);
        [full.replace('\\', "/"), full.to_lowercase(), format!(r"\\?\{full}"), full, from_git_bash]
            .into_iter()
            .chain(relative)
            .collect()
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}

#[test]
#[ignore = "needs .ci/platforms"]
fn each_platform_is_refused_by_the_other_until_the_work_is_merged() {
    let Team { win, lin, world, .. } = &Team::new();
    win.git("switch -qc PROJ-1");
    win.commit("src/a.rs", "win\r\n");
    win.stage("docs/café/new.md", "new\r\n");
    win.at("src").try_git("abcd reserve").ok().says("reserved PROJ-1 for win");
    assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["docs/café/new.md", "src/a.rs"]);
    lin.abcd("reserve PROJ-2 --footprint SRC/a.rs").exits(3).says("by win");
    lin.abcd("reserve PROJ-3 --footprint src/b.rs").ok();
    win.at("src").abcd(r"reserve --add '.\b.rs'").exits(3).says("by lin");
    win.abcd("").ok().says("PROJ-1").says("PROJ-3").never_says(r"\\?\");

    win.commit("docs/café/new.md", "new\r\n");
    win.abcd("reserve").ok();
    win.git("push -q origin HEAD HEAD:main");
    lin.abcd("reserve PROJ-2 --footprint src/a.rs").ok();
    assert!(world.is_released("PROJ-1"));
}

#[test]
#[ignore = "needs .ci/platforms"]
fn windows_releases_a_reservation_that_has_been_merged() {
    let Team { win, lin, world, .. } = &Team::with_lins_work();
    win.abcd("reserve PROJ-1 --footprint src/a.rs").exits(3);
    lin.git("push -q origin HEAD:main");
    win.abcd("reserve PROJ-1 --footprint src/a.rs").ok();
    assert!(world.is_released("PROJ-2"));
}

#[test]
#[ignore = "needs .ci/platforms"]
fn a_race_against_linux_has_one_winner() {
    let Team { win, lin, world, .. } = &Team::new();
    // Linux is so much faster that it would always have finished first.
    lin.on_connection("sleep 1");
    super::race(world, [win, lin]);
}

#[test]
#[ignore = "needs .ci/platforms"]
fn a_typed_path_and_an_agents_path_are_understood_in_each_spelling() {
    let team = Team::with_lins_work();
    let top = on_drive(&team.win.dir);
    for path in team.spellings() {
        team.win.run("git-abcd", &["check", &path]).exits(3).says("by lin");
        team.hook(&top, &path).denies("PROJ-2");
    }
    team.hook(&format!(r"{top}\src"), "a.rs").denies("PROJ-2");
    team.hook(&top, &format!(r"{top}\src\b.rs")).passes();
    team.win.abcd(r"check 'C:\windows\a.rs'").exits(2).says("outside the checkout");
}

#[test]
#[ignore = "needs .ci/platforms"]
fn conflicts_finds_an_uncommitted_change_that_collides() {
    let Team { win, .. } = &Team::with_lins_work();
    win.write("src/b.rs", "win\r\n");
    win.abcd("conflicts").ok();
    win.write("src/a.rs", "win\r\n");
    win.abcd("conflicts --diff").exits(3).says("src/a.rs").says("lin");
}

#[test]
#[ignore = "needs .ci/platforms"]
fn install_writes_a_hook_that_a_shell_can_read_and_uninstall_puts_everything_back() {
    let Team { win, .. } = &Team::new();
    win.write(".git/hooks/pre-push.exe", "");
    win.abcd("install").exits(2).says("would no longer run");
    assert!(!win.has(".git/hooks/pre-push"));
    std::fs::remove_file(win.dir.join(".git/hooks/pre-push.exe")).unwrap();
    win.abcd("uninstall").ok();

    let own_hook = "#!/bin/sh\necho mine\n";
    win.write(".git/hooks/pre-push", own_hook);
    let config = win.read(".git/config");
    win.abcd("install --agent claude").ok();
    win.abcd("install").ok();
    let shim = win.read(".git/hooks/pre-push");
    let program = format!("Z:{}/abcd-pre-push.exe", variable("WINDOWS_PROGRAMS"));
    assert!(shim.contains(&program) && !shim.contains('\r'), "{shim}");
    assert_eq!(win.read(".git/hooks/pre-push.abcd-kept"), own_hook);

    win.abcd("uninstall --agent claude").ok();
    win.abcd("uninstall").ok();
    assert_eq!([win.read(".git/config"), win.read(".git/hooks/pre-push")], [config.as_str(), own_hook]);
    assert_eq!(win.git("status --porcelain"), "");
}

#[test]
#[ignore = "needs .ci/platforms"]
fn the_pre_push_rules_apply_through_the_hook_and_through_the_guard() {
    for uses_guard in [false, true] {
        let Team { win, world, .. } = &Team::with_lins_work();
        win.abcd(if uses_guard { "install --guard" } else { "install" }).ok();
        // The program itself stands in for the shim, which needs a shell.
        std::fs::remove_file(win.dir.join(".git/hooks/pre-push")).unwrap();
        if !uses_guard {
            let program = format!("{}/abcd-pre-push.exe", variable("WINDOWS_PROGRAMS"));
            std::fs::copy(program, win.dir.join(".git/hooks/pre-push.exe")).unwrap();
        }
        win.git("config abcd.footprints refuse");
        win.git("config abcd.reserveOnPush true");
        win.commit("src/b.rs", "win\r\n");
        win.try_git("push origin HEAD:refs/heads/abcd-reserved/PROJ-9").exits(1);
        win.try_git("push --dry-run origin HEAD").ok();
        assert_eq!([world.tip("PROJ-9"), world.tip("PROJ-1")], [None, None]);
        win.try_git("push origin HEAD").ok().says("reserved PROJ-1");
        assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["src/b.rs"]);
        win.commit("src/a.rs", "win\r\n");
        win.try_git("push origin HEAD").exits(1).says("by lin");
    }
}

#[test]
#[ignore = "needs .ci/platforms"]
fn the_mcp_server_reserves_and_is_refused() {
    let Team { win, world, .. } = &Team::with_lins_work();
    let mut server = Server::start(win);
    server.call("reserve", json!({"paths": [on_drive(&win.dir.join("src/b.rs"))]}));
    assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["src/b.rs"]);
    assert!(server.refused("reserve", json!({"paths": [r"src\a.rs"]})).to_string().contains("lin"));
}

#[test]
#[ignore = "needs .ci/platforms"]
fn the_language_server_understands_the_uris_of_windows_editors() {
    let Team { win, .. } = &Team::with_lins_work();
    // VS Code writes the drive in the first way, and Neovim in the second.
    for drive in ["z%3A", "Z:"] {
        let top = format!("file:///{drive}{}", win.dir.display()).replace(' ', "%20");
        let mut editor = Editor::start_with(win, json!({"rootUri": top}));
        let marks = editor.open(&format!("{top}/src/a.rs"), "a\r\n").join("\n");
        assert!(marks.contains("reserved for PROJ-2 by lin") && marks.contains("hint 1-1"), "{marks}");
    }
}

#[test]
#[ignore = "needs .ci/platforms"]
fn a_background_fetch_outlives_the_hook_that_started_it() {
    let team = Team::new();
    team.win.abcd("install").ok();
    team.win.git("config abcd.autoFetch 1m");
    team.lin.abcd("reserve PROJ-2 --footprint src/a.rs").ok();
    wait_for("the fetch", || team.hook(&on_drive(&team.win.dir), "src/a.rs") != Reply::Nothing);
}

#[test]
#[ignore = "needs .ci/platforms"]
fn a_time_out_ends_git_and_a_killed_command_leaves_no_lock() {
    let Team { win, .. } = &Team::new();
    let real_url = win.git("remote get-url origin");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    win.git(&format!("remote set-url origin git://{}/origin.git", silent.local_addr().unwrap()));
    let timed_out = win.with("GIT_CONFIG_PARAMETERS", "'abcd.timeout'='5'").start("reserve PROJ-1 --footprint a");
    // The connection ends only when git does.
    let _ = std::io::copy(&mut silent.accept().unwrap().0, &mut std::io::sink());
    Run::of(timed_out).exits(2);

    let mut killed = win.start("reserve PROJ-1 --footprint a");
    let _connection = silent.accept().unwrap();
    killed.kill().unwrap();
    killed.wait().unwrap();
    win.git(&format!("remote set-url origin {real_url}"));
    win.abcd("reserve PROJ-1 --footprint a").ok();
}

#[test]
#[ignore = "needs .ci/platforms"]
fn run_and_drain_point_to_wsl() {
    let Team { win, world, .. } = &Team::new();
    for line in ["run PROJ-1 --footprint a -- git status", "drain -- git status"] {
        win.abcd(line).exits(2).says("WSL");
    }
    assert_eq!(world.tip("PROJ-1"), None);
}
