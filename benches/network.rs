//! `reserve` beside plain git over ssh and over HTTPS, through a relay on loopback that delays every byte. It needs
//! sshd, stunnel and openssl, and fails if a limit is passed.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod common;
#[allow(dead_code)]
#[path = "../tests/it/faults/servers.rs"]
mod servers;
#[path = "../tests/it/faults/sshd.rs"]
mod sshd;
#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::process::{ExitCode, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use common::{Verdict, median, milliseconds, race, reserve_with_git};
use servers::Listener;
use tiny_http::{Header, Response, Server};
use world::{Person, World};

const ROUND_TRIP: Duration = Duration::from_millis(100);
const ROUNDS: usize = 5;

/// Copies one direction, each piece half a round trip late.
fn pass_on(mut from: TcpStream, mut to: TcpStream) {
    let (sender, pieces) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(n @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + ROUND_TRIP / 2, buffer[..n].to_vec()));
        }
    });
    for (due, piece) in pieces {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        let _ = to.write_all(&piece);
    }
    let _ = to.shutdown(Shutdown::Write);
}

fn far_from(server: SocketAddr) -> Listener {
    Listener::new(move |near| {
        // TCP's own handshake.
        std::thread::sleep(ROUND_TRIP);
        let far = TcpStream::connect(server).unwrap();
        [&near, &far].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
        let (near_again, far_again) = (near.try_clone().unwrap(), far.try_clone().unwrap());
        std::thread::spawn(move || pass_on(near_again, far_again));
        pass_on(far, near);
    })
}

/// Smart HTTP that keeps its connections alive, as a forge's does. One that `is_private` asks for a password.
fn http(origin: Person, is_private: bool) -> String {
    let server = Server::http("127.0.0.1:0").unwrap();
    let address = server.server_addr().to_string();
    std::thread::spawn(move || {
        for mut request in server.incoming_requests() {
            let header = |name| {
                request
                    .headers()
                    .iter()
                    .find(|header| header.field.equiv(name))
                    .map(|header| header.value.to_string())
                    .unwrap_or_default()
            };
            let url = request.url().to_owned();
            if header("Authorization").is_empty() && (is_private || url.ends_with("receive-pack")) {
                let _ = request.respond(
                    Response::empty(401).with_header("WWW-Authenticate: Basic realm=git".parse::<Header>().unwrap()),
                );
                continue;
            }
            let (path, query) = url.split_once('?').unwrap_or((&url, ""));
            let mut backend = origin.command("git", &["http-backend"]);
            backend.env("GIT_PROJECT_ROOT", origin.dir.parent().unwrap()).envs([
                ("GIT_HTTP_EXPORT_ALL", "1"),
                ("REMOTE_USER", "ann"),
                ("PATH_INFO", path),
                ("QUERY_STRING", query),
                ("REQUEST_METHOD", request.method().as_str()),
            ]);
            backend.envs(
                [
                    ("CONTENT_TYPE", "Content-Type"),
                    ("HTTP_CONTENT_ENCODING", "Content-Encoding"),
                    ("GIT_PROTOCOL", "Git-Protocol"),
                ]
                .map(|(variable, name)| (variable, header(name))),
            );
            let mut child = backend.stdin(Stdio::piped()).spawn().unwrap();
            let _ = std::io::copy(request.as_reader(), &mut child.stdin.take().unwrap());
            let output = child.wait_with_output().unwrap().stdout;
            let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
            let head = String::from_utf8_lossy(&output[..end]).into_owned();
            let mut response = Response::from_data(&output[end + 4..]);
            head.lines().for_each(|line| response.add_header(line.parse::<Header>().unwrap()));
            let _ = request.respond(response);
        }
    });
    address
}

fn tls(world: &World, is_private: bool) -> Listener {
    let host = world.origin.at(&world.origin.home);
    host.sh("openssl req -x509 -newkey ed25519 -nodes -subj /CN=origin -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert").ok();
    host.write(
        "stunnel",
        &format!("cert = cert\nkey = key\nsyslog = no\nconnect = {}\n", http(world.origin.clone(), is_private)),
    );
    Listener::inetd(move || host.command("stunnel", &["stunnel"]))
}

/// The times of `reserve`, and of plain git.
fn compare(ours: &Person, plain: &Person, first: usize) -> [f64; 2] {
    let (tree, record) = (plain.git("mktree"), |round| format!("iss-{}", first + round));
    race(
        ROUNDS,
        [&|round| drop(ours.abcd(&format!("reserve {0} --footprint {0}", record(round))).ok()), &|round| {
            reserve_with_git(plain, &tree, &format!("refs/heads/plain/{}", record(round)))
        }],
    )
}

/// Returns the times of `git push` by somebody whose pushes are checked, and by somebody whose are not.
fn compare_pushes(ours: &Person, plain: &Person, is_first: bool) -> [f64; 2] {
    let push = |person: &Person, round: usize| {
        let name = person.home.file_name().unwrap().to_str().unwrap();
        let branch = format!("{name}-{is_first}-{}", if is_first { round } else { 0 });
        if is_first || round == 0 {
            person.git(&format!("switch -qc {branch} main"));
        }
        person.commit(&branch, &round.to_string());
        milliseconds(|| assert_eq!(person.try_git("push -q origin HEAD").ok().stderr, ""))
    };
    let times = Vec::from_iter((0..=ROUNDS).map(|round| [push(ours, round), push(plain, round)]));
    [0, 1].map(|side| median(times[1..].iter().map(|round| round[side]).collect()))
}

fn main() -> ExitCode {
    let mut verdict = Verdict::default();
    let mut row = |what: &str, [ours, git]: [f64; 2], limit| {
        println!("| {what} | {ours:.0} | {git:.0} | {} |", verdict.against(ours / git, limit))
    };
    println!("| case | ours, ms | git, ms | ratio | limit |\n|---|--:|--:|--:|--:|");
    let world = World::new();
    let server = sshd::sshd(&world);
    let relay = far_from(server.address);
    let [ann, bob, cat] = ["ann", "bob", "cat"].map(|name| sshd::client(&world, name, &relay, "user"));
    row("ssh", compare(&ann, &bob, 100), Some(0.9));
    cat.git("config abcd.keepConnection 10s");
    row("ssh, with `abcd.keepConnection`", compare(&cat, &bob, 200), Some(0.6));

    let [dan, eve, fay] = ["dan", "eve", "fay"].map(|name| sshd::client(&world, name, &relay, "user"));
    for person in [&dan, &eve, &fay] {
        person.abcd("install").ok();
    }
    fay.git("config abcd.checkOnPush true");
    row("ssh, `git push` under `abcd.checkOnPush`", compare_pushes(&fay, &eve, false), Some(2.1));
    dan.git("config abcd.reserveOnPush true");
    row("ssh, a first `git push` under `abcd.reserveOnPush`", compare_pushes(&dan, &eve, true), Some(3.0));

    for (what, is_private, version) in [
        ("HTTPS, public", false, 2),
        ("HTTPS, private", true, 2),
        ("HTTPS, private, `protocol.version = 0` for ours", true, 0),
    ] {
        let world = World::new();
        let server = tls(&world, is_private);
        let relay = far_from(server.address);
        let [ann, bob] = ["ann", "bob"].map(|name| {
            let person = world.person(name);
            person.git(&format!("remote set-url origin https://{}/origin.git", relay.address));
            person.git(&format!("config http.sslCAInfo {}/cert", world.origin.home.display()));
            person.git("config credential.helper '!printf \"username=a\\npassword=b\\n\"; :'");
            person
        });
        ann.git(&format!("config protocol.version {version}"));
        row(what, compare(&ann, &bob, 100), None);
    }
    if verdict.over == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
