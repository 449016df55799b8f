//! Random histories of racing acts and faults. A history depends only on its seed.
//!
//! `SIMULATION_SEEDS=123..124` replays one history, and a wider range searches further. Changing the order in which
//! random numbers are drawn changes the history of every seed.

use chrono::TimeDelta;
use fastrand::Rng;

use super::world::{Fault, Point, Process, RECORDS, Report, World, record};
use crate::rules::data::holder::{CopyKey, Holder};
use crate::rules::data::lease::Lease;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Growth, Request, Verb};
use crate::text::Time;

/// The person who uses each copy. Ann and Bob have two copies each.
const PEOPLE: [&str; 5] = ["ann", "ann", "bob", "bob", "cy"];
const PATHS: [&str; 6] = ["src", "src/a", "src/b", "docs", "web", "db/07*"];
/// The number of random acts in a history.
const ACTS: usize = 16;

/// The chance of each fault at each step of an act, in a thousand. Every history draws its own rates, because different
/// bugs show up under different mixes.
#[derive(Default)]
struct FaultRates {
    /// The connection is cut.
    cut: u32,
    /// The act is killed.
    kill: u32,
    /// The act stalls, possibly for long enough that a lease expires.
    stall: u32,
}

/// Runs one history. It starts random acts, and interleaves their steps in simulated time.
struct Scheduler {
    world: World,
    rng: Rng,
    fault_rates: FaultRates,
    /// The suspended acts, each with the time at which it resumes.
    waiting: Vec<(Time, Process)>,
    /// The reports of the acts that have ended.
    reports: Vec<Report>,
}

impl Scheduler {
    /// Returns true with the given probability.
    fn chance(&mut self, in_a_thousand: u32) -> bool {
        self.rng.u32(..1000) < in_a_thousand
    }

    fn now(&self) -> Time {
        self.world.0.borrow().now
    }

    fn random_copy(&mut self) -> usize {
        self.rng.usize(..PEOPLE.len())
    }

    fn random_record(&mut self) -> RecordId {
        record(self.rng.usize(1..=RECORDS))
    }

    /// Picks one or two paths.
    fn random_paths(&mut self) -> Vec<RepoPath> {
        let how_many = self.rng.usize(1..=2);
        self.rng.choose_multiple(PATHS, how_many).into_iter().map(|path| RepoPath::parse(path).unwrap()).collect()
    }

    /// Picks one or two paths with the given probability, and otherwise none.
    fn maybe_paths(&mut self, in_a_thousand: u32) -> Vec<RepoPath> {
        if self.chance(in_a_thousand) { self.random_paths() } else { Vec::new() }
    }

    /// Picks how long an act stays suspended at `point`.
    fn random_delay(&mut self, point: Point) -> TimeDelta {
        let stalls = self.chance(self.fault_rates.stall);
        let rng = &mut self.rng;
        match point {
            Point::Note => TimeDelta::zero(),
            Point::Lock => TimeDelta::seconds(rng.i64(1..30)),
            _ if stalls => TimeDelta::seconds(rng.i64(30..800)),
            Point::Pause(at_most) => TimeDelta::from_std(at_most.mul_f64(rng.f64())).unwrap(),
            Point::Read(_) | Point::ReadDefaultBranch => TimeDelta::milliseconds(rng.i64(0..60)),
            _ => TimeDelta::milliseconds(rng.i64(1..200)),
        }
    }

    /// Schedules an act to start within the next 100 ms. Half of the fences also push a lane.
    fn spawn(&mut self, copy: usize, request: Request) {
        let with_lane = matches!(request.verb, Verb::Fence) && self.rng.bool();
        let soon = self.now() + TimeDelta::milliseconds(self.rng.i64(0..100));
        self.waiting.push((soon, self.world.start(copy, request, with_lane)));
    }

    /// Runs every step that is due up to `limit`, earliest first. With no limit, it runs every act to its end.
    fn run(&mut self, limit: Option<Time>) {
        while let Some(next) = (0..self.waiting.len()).min_by_key(|&index| self.waiting[index].0) {
            if limit.is_some_and(|limit| self.waiting[next].0 > limit) {
                break;
            }
            let (wake_time, process) = self.waiting.remove(next);
            self.world.0.borrow_mut().now = wake_time;
            self.maybe_apply_lingering_push();
            self.resume(process, wake_time);
        }
        if let Some(limit) = limit {
            self.world.0.borrow_mut().now = limit;
        }
    }

    /// Now and then, lets the remote get round to a push whose sender was cut off.
    fn maybe_apply_lingering_push(&mut self) {
        if self.chance(50) {
            let state = &mut *self.world.0.borrow_mut();
            if let Some(push) = state.lingering.pop() {
                state.commit(&push);
            }
        }
    }

    /// Either kills `process` or runs its next step, perhaps with a fault. If it has not ended, it is scheduled again.
    fn resume(&mut self, mut process: Process, now: Time) {
        // Cuts in the middle of a push are the hardest to handle, so make them more likely.
        let weight = if matches!(process.at, Point::Commit | Point::Reply) { 8 } else { 1 };
        let is_cut = self.chance(self.fault_rates.cut * weight);
        if self.chance(self.fault_rates.kill) {
            // The act's `git push` outlives it, and may still land.
            if process.at == Point::Commit {
                process.step(Fault::Linger);
            }
            self.world.0.borrow_mut().promises.log(format!("an act is killed at {:?}", process.at));
            return;
        }
        let fault = if is_cut { self.rng.choice([Fault::Cut, Fault::Linger]).unwrap() } else { Fault::None };
        match process.step(fault) {
            Some(report) => self.reports.push(report),
            None => {
                let delay = self.random_delay(process.at);
                self.waiting.push((now + delay, process));
            }
        }
    }

    /// Returns the copy that the tip of the record's branch names, if there is one.
    fn owner_of(&self, record: &RecordId) -> Option<usize> {
        let state = self.world.0.borrow();
        let claim = state.commits[state.refs.get(record)?].claim()?;
        state.copies.iter().position(|copy| copy.me.copy == claim.copy)
    }

    /// Starts a random act on a random record. Half the time it runs in the copy that owns the record, because
    /// otherwise renewals and releases would seldom apply.
    fn spawn_random_act(&mut self) {
        let any_copy = self.random_copy();
        let target = self.random_record();
        let owner = self.owner_of(&target).filter(|_| self.rng.bool());
        let verb = self.random_verb(&target, owner.is_some());
        let request = self.random_request(&target, verb);
        self.spawn(owner.unwrap_or(any_copy), request);
    }

    /// Picks what to do with `target`. Its owner mostly changes the reservation, and anybody else mostly reserves it.
    fn random_verb(&mut self, target: &RecordId, is_owner: bool) -> Verb {
        let take_over = self.chance(250);
        let choices = if is_owner { 14 } else { 40 };
        match self.rng.u32(..choices) {
            0..=2 => Verb::Renew,
            3 => Verb::Fence,
            4 | 5 => Verb::Release { take_over, hand_back: None },
            6..=8 => {
                let add = self.maybe_paths(300);
                let dropped = self.maybe_paths(200);
                let changed = self.maybe_paths(800);
                let needed = if changed.len() == 1 { changed.clone() } else { Vec::new() };
                let foreseen = changed.iter().take(1).cloned().collect();
                Verb::Grow(Box::new(Growth { add, dropped, changed, needed, foreseen, take_over, ..Growth::default() }))
            }
            9 => {
                let holder = Holder::username(self.rng.choice(PEOPLE).unwrap()).unwrap();
                let unused_key = CopyKey::from_random([self.rng.u8(100..); 16]);
                Verb::HandTo(holder, unused_key)
            }
            14 => Verb::ReleaseMerged { branch: target.to_string(), holder: None },
            15 => {
                let tip = self.world.0.borrow().refs.get(target).copied();
                Verb::UndoHandBack(tip.unwrap_or_else(|| "0".repeat(40).parse().unwrap()))
            }
            _ => {
                let footprint = if self.chance(50) { None } else { Some(self.random_paths()) };
                Verb::Reserve { footprint, take_over, queued: false }
            }
        }
    }

    /// Builds a request with a random lease and random options. Now and then it names a second record.
    fn random_request(&mut self, target: &RecordId, verb: Verb) -> Request {
        let mut request = Request::new(target, verb);
        if !matches!(request.verb, Verb::Fence) {
            let length = TimeDelta::minutes(self.rng.choice([1, 1, 3, 10, 120]).unwrap());
            request.lease = if self.rng.bool() { Lease::Exactly(length) } else { Lease::AtLeast(length) };
        }
        request.allow_own_overlap = self.chance(20);
        request.allow_overlap = self.chance(60);
        if self.chance(30) {
            request.stacked.push(self.random_record());
        }
        let second = self.random_record();
        if self.chance(60) && second != *target {
            request.records.push(second);
        }
        request
    }

    /// Sometimes changes the world outside any act. For example, it deletes a branch or gives a copy evidence of a
    /// merge.
    fn maybe_disturb_world(&mut self) {
        let target = self.random_record();
        match self.rng.u32(..100) {
            0 => self.world.0.borrow_mut().finish(target),
            1 => self.world.0.borrow_mut().delete(&target),
            2 | 3 => {
                let copy = self.random_copy();
                let name = self.rng.choice(["ann", "cy", "dee"]).unwrap();
                self.world.0.borrow_mut().rename(copy, name);
            }
            4..=11 => {
                let copy = self.random_copy();
                self.world.0.borrow_mut().copies[copy].merged_records.insert(target);
            }
            12..=17 => {
                let copy = self.random_copy();
                self.world.0.borrow_mut().copies[copy].merges_with.insert(target);
            }
            18..=27 => {
                let paths = self.random_paths();
                let copy = self.random_copy();
                self.world.0.borrow_mut().copies[copy].merged_paths.extend(paths);
            }
            _ => {}
        }
    }

    /// Runs the first part of a history, in which random acts overlap in time and meet faults.
    fn run_with_faults(&mut self) {
        for _ in 0..ACTS {
            self.spawn_random_act();
            self.maybe_disturb_world();
            let longest_gap = self.rng.choice([1, 300, 1500, 3000, 70_000, 400_000]).unwrap();
            let until = self.now() + TimeDelta::milliseconds(self.rng.i64(0..longest_gap));
            self.run(Some(until));
        }
        self.run(None);
    }

    /// Ends all faults, clears what the copies believe about merges, and lets every lease expire.
    fn end_faults(&mut self) {
        self.fault_rates = FaultRates::default();
        let state = &mut *self.world.0.borrow_mut();
        state.lingering.clear();
        for copy in &mut state.copies {
            copy.merged_records.clear();
            copy.merged_paths.clear();
            copy.merges_with.clear();
        }
        state.now += TimeDelta::hours(25);
    }

    /// Has every copy race for one path, and checks that exactly one wins. This shows that the faults left nothing
    /// stuck.
    fn run_final_race(&mut self) {
        self.reports.clear();
        let is_unfinished = |record: &RecordId| !self.world.0.borrow().finished.contains(record);
        let unfinished = Vec::from_iter((1..=RECORDS).map(record).filter(is_unfinished));
        for copy in 0..PEOPLE.len() {
            let footprint = Some(vec![RepoPath::parse("src").unwrap()]);
            let Some(target) = self.rng.choice(&unfinished) else { return };
            self.spawn(copy, Request::new(target, Verb::Reserve { footprint, take_over: false, queued: false }));
        }
        self.run(None);
        let winners = self.reports.iter().filter(|report| report.is_ok()).count();
        assert_eq!(winners, 1, "{}", self.world.0.borrow().promises.history.join("\n"));
    }
}

/// Counts from the faulty part of a history, which show whether it tested anything.
struct HistoryCounts {
    /// The number of reservations that were won.
    wins: usize,
    /// How often a check found two promises sharing a path through an allowed overlap.
    shares: usize,
}

/// Runs the history for `seed`, and panics if it breaks a promise.
fn run_history(seed: u64) -> HistoryCounts {
    let mut rng = Rng::with_seed(seed);
    let cap = rng.choice([1, 2, 2, 10]).unwrap();
    let world = World::new(&PEOPLE, cap);
    for copy in &mut world.0.borrow_mut().copies {
        copy.skew = TimeDelta::seconds(rng.choice([0, 0, 17, 150, 299]).unwrap());
    }
    let mut random_rate = || rng.choice([0, 5, 30]).unwrap();
    let fault_rates = FaultRates { cut: random_rate(), kill: random_rate(), stall: random_rate() * 2 };
    let mut scheduler = Scheduler { world, rng, fault_rates, waiting: Vec::new(), reports: Vec::new() };
    scheduler.run_with_faults();
    let wins = scheduler.world.0.borrow().promises.wins;
    let shares = scheduler.world.0.borrow().promises.shares.get();
    scheduler.end_faults();
    scheduler.run_final_race();
    HistoryCounts { wins, shares }
}

#[test]
fn no_history_has_two_winners_and_each_ends_with_one() {
    let range = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| "0..2000".to_owned());
    let (first, end) = range.split_once("..").unwrap();
    let first: u64 = first.parse().unwrap();
    let end: u64 = end.parse().unwrap();
    let mut wins = 0;
    let mut shares = 0;
    for seed in first..end {
        let Ok(counts) = std::panic::catch_unwind(|| run_history(seed)) else {
            panic!("seed {seed} fails; replay it with SIMULATION_SEEDS={seed}..{}", seed + 1)
        };
        wins += counts.wins;
        shares += counts.shares;
    }
    assert!(shares as u64 >= (end - first) / 20, "only {shares} overlaps were allowed, so the histories test little");
    assert!(wins as u64 >= end - first, "only {wins} holds were won, so the histories test little");
}
