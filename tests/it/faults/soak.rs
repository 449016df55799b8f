//! Many clones contend for a few records and paths, and are killed at random moments.
//!
//! A copy *holds* from the moment that it is told so until it starts an act that may give something
//! up. No lease runs out within a run, and nobody takes over, so those beliefs must never collide.
//! The seed fixes each clone's choices, though not the order in which the system runs them.

// The seed and the counts are for whoever runs it.
#![allow(clippy::print_stderr)]

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use super::person_at;
use super::servers::Listener;
use crate::world::{ABCD, Person, Run, World, wait_for};

const RECORDS: [&str; 6] = ["iss-1", "iss-2", "iss-3", "iss-4", "iss-5", "iss-6"];
const PATHS: [&str; 8] = ["a", "a/x", "a/y", "b", "b/x", "c", "d", "e"];

fn overlap(a: &str, b: &str) -> bool {
    format!("{a}/").starts_with(&format!("{b}/")) || format!("{b}/").starts_with(&format!("{a}/"))
}

#[derive(Debug)]
struct Hold {
    holder: String,
    paths: Vec<String>,
}

#[derive(Default)]
struct Told {
    holds: BTreeMap<String, Hold>,
    /// The record and holder of each commit that was reported as a success.
    commits: BTreeMap<String, (String, String)>,
    endings: BTreeMap<String, usize>,
}

impl Told {
    fn success(&mut self, report: &Value) {
        let text = |key: &str| report[key].as_str().unwrap().to_owned();
        let (record, holder) = (text("record"), text("holder"));
        self.commits.insert(text("commit"), (record.clone(), holder.clone()));
        if text("act").ends_with("released") {
            return;
        }
        let paths: Vec<String> = serde_json::from_value(report["footprint"].clone()).unwrap();
        for (other, hold) in &self.holds {
            let collides = match *other == record {
                true => hold.holder != holder,
                false => hold.paths.iter().any(|held| paths.iter().any(|path| overlap(held, path))),
            };
            assert!(!collides, "two winners: {other} {hold:?} and {report}");
        }
        self.holds.insert(record, Hold { holder, paths });
    }
}

struct Worker<'a> {
    name: String,
    person: Person,
    random: fastrand::Rng,
    told: &'a Mutex<Told>,
    /// The record that it holds, or may hold for all that it knows.
    record: Option<&'static str>,
    /// How long an act lately took, so that kills fall within acts on a machine of any speed.
    pace: Duration,
}

impl Worker<'_> {
    fn act(&mut self) {
        let record = self.record.unwrap_or(RECORDS[self.random.usize(..RECORDS.len())]);
        let paths = self.random.choose_multiple(PATHS, 2)[..self.random.usize(1..=2)].to_vec();
        let (flags, kept) = match self.random.u8(..10) {
            0..5 if self.record.is_some() => (vec!["--release"], &[][..]),
            5..8 if self.record.is_some() => (vec!["--renew"], &PATHS[..]),
            _ => ([&["--footprint"], &paths[..]].concat(), &paths[..]),
        };
        let releasing = kept.is_empty();
        let mut held = false;
        if let Ok(mut told) = self.told.lock()
            && let Some(hold) = told.holds.get_mut(record).filter(|hold| hold.holder == self.name)
        {
            held = true;
            hold.paths.retain(|path| kept.contains(&path.as_str()));
            if releasing {
                told.holds.remove(record);
            }
        }

        let run = self.run(&[&["reserve", record, "--json"], &flags[..]].concat());
        let mut told = self.told.lock().unwrap();
        let ending = if run.code == -1 {
            self.record = Some(record);
            "killed".to_owned()
        } else if run.code == 0 {
            told.success(&run.json());
            self.record = (!releasing).then_some(record);
            run.json()["act"].as_str().unwrap().to_owned()
        } else {
            let code = run.json()["code"].as_str().unwrap().to_owned();
            let expected: &[&str] = if held {
                &["overlap", "race-lost"]
            } else {
                &["overlap", "race-lost", "held", "not-held", "not-yours"]
            };
            assert!(expected.contains(&code.as_str()), "{} {record} {flags:?}: {run:?}", self.name);
            self.record = self.record.filter(|_| !releasing);
            code
        };
        *told.endings.entry(ending).or_default() += 1;
    }

    /// One run in five is aimed at: mostly with its gits, as when a container stops, else alone.
    fn run(&mut self, args: &[&str]) -> Run {
        let (aimed, with_its_gits, moment) = (self.random.u8(..5) == 0, self.random.u8(..3) > 0, self.random.f64());
        let started = Instant::now();
        let child = self.person.command(ABCD, args).process_group(0).spawn().unwrap();
        if aimed {
            std::thread::sleep(self.pace.mul_f64(moment * 1.5));
            // It has not been waited for, so the id is still its own.
            let pid = Pid::from_child(&child);
            let _ = if with_its_gits { kill_process_group(pid, Signal::KILL) } else { kill_process(pid, Signal::KILL) };
        }
        let run = Run::of(child);
        if !aimed && run.code == 0 {
            self.pace = (self.pace * 3 + started.elapsed().min(self.pace * 4)) / 4;
        }
        run
    }
}

/// On origin, each branch passes from one holder to the next only by a release, and has every commit
/// that was reported, under the name of whoever was told of it.
fn check_history(world: &World, told: &Told) {
    let mut unseen = told.commits.clone();
    for record in RECORDS.into_iter().filter(|record| world.tip(record).is_some()) {
        let format = "%H %(trailers:key=Abcd-Holder,valueonly,separator=) %s";
        let mut holding: Option<String> = None;
        for line in world.origin.git(&format!("log --reverse --format='{format}' abcd-reserved/{record}")).lines() {
            let [commit, holder, subject] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
            assert!(holding.is_none_or(|last| last == holder), "{line} replaced a hold");
            holding = (!subject.contains("released")).then(|| holder.to_owned());
            assert!(unseen.remove(commit).is_none_or(|said| said == (record.into(), holder.into())), "{line}");
        }
        if let Some(hold) = told.holds.get(record) {
            assert_eq!(holding.as_ref(), Some(&hold.holder));
            assert!(hold.paths.iter().all(|path| world.trailers(record, "Abcd-Footprint").contains(path)));
        }
    }
    assert!(unseen.is_empty(), "reported, and not on origin: {unseen:?}");
}

fn soak(clones: usize, acts_each: usize) -> BTreeMap<String, usize> {
    let seed = std::env::var("SOAK_SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    eprintln!("SOAK_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let world = World::new();
    // Origin's processes are not the client's children, so they outlive a kill as a real server's do.
    let (origin, base) = (world.origin.clone(), format!("--base-path={}", world.root.display()));
    let daemon = ["daemon", "--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none"];
    let server = Listener::inetd(move || origin.command("git", &[&daemon[..], &[&base]].concat()));
    let told = Mutex::new(Told::default());
    let worker = |name: String| {
        let person = person_at(&world, &name, &format!("git://{}/origin.git", server.address));
        Worker { name, person, random: random.fork(), told: &told, record: None, pace: Duration::from_millis(200) }
    };
    let mut workers: Vec<Worker<'_>> = (0..clones).map(|n| format!("p{n}")).map(worker).collect();
    std::thread::scope(|scope| {
        for worker in &mut workers {
            scope.spawn(|| (0..acts_each).for_each(|_| worker.act()));
        }
    });
    wait_for("the last orphan ends", || server.is_idle());

    let told = told.lock().unwrap();
    check_history(&world, &told);
    world.origin.git("fsck --strict");
    for Worker { name, person, .. } in &workers {
        // A damaged or replaced key would show as a second one.
        let keys =
            world.origin.git(&format!("log --all --author='^{name} ' --format=%(trailers:key=Abcd-Copy,valueonly)"));
        assert!(keys.split_whitespace().all(|key| key == person.copy_key()), "{name}");
        for record in RECORDS.into_iter().filter(|record| world.tip(record).is_some()) {
            if world.trailers(record, "Abcd-Holder") == [name.as_str()] {
                person.abcd(&format!("reserve {record} --release")).ok();
            }
        }
    }
    for Worker { person, .. } in &workers {
        // Between them, the clones move every branch that another might have left locked.
        let all = RECORDS.join(" ");
        person.abcd(&format!("reserve {all} --footprint a")).ok();
        person.abcd(&format!("reserve {all} --release")).ok();
        assert!(person.abcd("--json").ok().json()["view"]["fetched_at"].is_string());
        assert_eq!(person.git("status --porcelain"), "");
        person.git("fsck --strict");
    }
    eprintln!("{:?}", told.endings);
    told.endings.clone()
}

#[test]
#[ignore = "slow: 2,400 acts by 16 clones"]
fn contending_clones_that_are_killed_at_random_never_share_a_win_and_can_all_go_on() {
    let endings = soak(16, 150);
    for ending in ["reserved", "renewed", "released", "held", "overlap", "killed"] {
        assert!(endings.get(ending) >= Some(&10), "too little was tried: {endings:?}");
    }
}
