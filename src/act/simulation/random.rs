//! Seeded histories under faults. `SIMULATION_SEEDS=123..124` replays one, and a wider range searches further.

use chrono::TimeDelta;
use fastrand::Rng;

use super::world::{Fault, Point, Process, RECORDS, Report, World, record};
use crate::claim::data::holder::{CopyKey, Holder};
use crate::claim::data::lease::Lease;
use crate::claim::data::path::RepoPath;
use crate::claim::data::request::{Growth, Request, Verb};
use crate::text::Time;

const PEOPLE: [&str; 5] = ["ann", "ann", "bob", "bob", "cy"];
const PATHS: [&str; 5] = ["src", "src/a", "src/b", "docs", "web"];
const ACTS: usize = 16;

/// Chances in a thousand, at each point. Every history draws its own, since bugs hide at different mixes.
#[derive(Default)]
struct Weather {
    cut: u32,
    kill: u32,
    stall: u32,
}

struct Scheduler {
    world: World,
    rng: Rng,
    weather: Weather,
    waiting: Vec<(Time, Process)>,
    reports: Vec<Report>,
}

impl Scheduler {
    fn chance(&mut self, in_a_thousand: u32) -> bool {
        self.rng.u32(..1000) < in_a_thousand
    }

    fn now(&self) -> Time {
        self.world.0.borrow().now
    }

    fn delay(&mut self, at: Point) -> TimeDelta {
        let (stall, rng) = (self.chance(self.weather.stall), &mut self.rng);
        match at {
            Point::Note => TimeDelta::zero(),
            Point::Lock => TimeDelta::seconds(rng.i64(1..30)),
            _ if stall => TimeDelta::seconds(rng.i64(30..800)),
            Point::Pause(at_most) => TimeDelta::from_std(at_most.mul_f64(rng.f64())).unwrap(),
            Point::Read(_) | Point::ReadDefaultBranch => TimeDelta::milliseconds(rng.i64(0..60)),
            _ => TimeDelta::milliseconds(rng.i64(1..200)),
        }
    }

    fn spawn(&mut self, copy: usize, request: Request) {
        let with_lane = matches!(request.verb, Verb::Fence) && self.rng.bool();
        let soon = self.now() + TimeDelta::milliseconds(self.rng.i64(0..100));
        self.waiting.push((soon, self.world.start(copy, request, with_lane)));
    }

    /// Runs whatever wakes before `limit`, or with no limit everything to its end.
    fn run(&mut self, limit: Option<Time>) {
        while let Some(next) = (0..self.waiting.len()).min_by_key(|&at| self.waiting[at].0) {
            if limit.is_some_and(|limit| self.waiting[next].0 > limit) {
                break;
            }
            let (wake, mut process) = self.waiting.remove(next);
            self.world.0.borrow_mut().now = wake;
            if self.chance(50) {
                let state = &mut *self.world.0.borrow_mut();
                state.lingering.pop().map(|late| state.commit(&late));
            }
            let cut =
                self.chance(self.weather.cut * if matches!(process.at, Point::Commit | Point::Reply) { 8 } else { 1 });
            if self.chance(self.weather.kill) {
                // Its git goes on without it.
                if process.at == Point::Commit {
                    process.step(Fault::Linger);
                }
                self.world.0.borrow_mut().promises.log(format!("an act is killed at {:?}", process.at));
                continue;
            }
            match process.step(if !cut { Fault::None } else { self.rng.choice([Fault::Cut, Fault::Linger]).unwrap() }) {
                Some(report) => self.reports.push(report),
                None => {
                    let delay = self.delay(process.at);
                    self.waiting.push((wake + delay, process));
                }
            }
        }
        let now = self.now();
        self.world.0.borrow_mut().now = limit.unwrap_or(now);
    }

    fn paths(&mut self) -> Vec<RepoPath> {
        let how_many = self.rng.usize(1..=2);
        self.rng.choose_multiple(PATHS, how_many).into_iter().map(|path| RepoPath::parse(path).unwrap()).collect()
    }

    /// Half the time a copy acts on a record that it last wrote, or renewals would seldom apply.
    fn act(&mut self) {
        let (mut copy, target) = (self.rng.usize(..PEOPLE.len()), record(self.rng.usize(1..=RECORDS)));
        let owner = {
            let state = self.world.0.borrow();
            let claim = state.refs.get(&target).and_then(|id| state.commits[id].claim());
            claim.and_then(|claim| state.copies.iter().position(|copy| copy.me.copy == claim.copy))
        };
        let owner = owner.filter(|_| self.rng.bool());
        copy = owner.unwrap_or(copy);
        let take_over = self.chance(250);
        let last_seen = self.world.0.borrow().refs.get(&target).copied();
        let verb = match self.rng.u32(..if owner.is_some() { 14 } else { 40 }) {
            0..=2 => Verb::Renew,
            3 => Verb::Fence,
            4 | 5 => Verb::Release { take_over, hand_back: None },
            6..=8 => {
                let [add, dropped, changed] =
                    [300, 200, 800].map(|chance| if self.chance(chance) { self.paths() } else { Vec::new() });
                let needed = changed.iter().take(changed.len() % 2).cloned().collect();
                Verb::Grow(Box::new(Growth { add, dropped, changed, needed, take_over, ..Growth::default() }))
            }
            9 => Verb::HandTo(
                Holder::username(self.rng.choice(PEOPLE).unwrap()).unwrap(),
                CopyKey::from_random([self.rng.u8(100..); 16]),
            ),
            14 => Verb::ReleaseMerged { branch: target.to_string(), holder: None },
            15 => Verb::UndoHandBack(last_seen.unwrap_or_else(|| "0".repeat(40).parse().unwrap())),
            _ => Verb::Reserve { footprint: (!self.chance(50)).then(|| self.paths()), take_over, queued: false },
        };
        let mut request = Request::new(&target, verb);
        if !matches!(request.verb, Verb::Fence) {
            let length = TimeDelta::minutes(self.rng.choice([1, 1, 3, 10, 120]).unwrap());
            request.lease = if self.rng.bool() { Lease::Exactly(length) } else { Lease::AtLeast(length) };
        }
        request.allow_own_overlap = self.chance(20);
        request.allow_overlap = self.chance(60);
        request.stacked.extend(self.chance(30).then(|| record(self.rng.usize(1..=RECORDS))));
        let second = record(self.rng.usize(1..=RECORDS));
        request.records.extend((self.chance(60) && second != target).then_some(second));
        self.spawn(copy, request);
    }

    fn storm(&mut self) {
        for _ in 0..ACTS {
            self.act();
            let target = record(self.rng.usize(1..=RECORDS));
            match self.rng.u32(..100) {
                0 => self.world.0.borrow_mut().finish(target),
                1 => self.world.0.borrow_mut().delete(&target),
                4..=11 => {
                    self.world.0.borrow_mut().copies[self.rng.usize(..PEOPLE.len())].evidence.insert(target);
                }
                12..=17 => {
                    self.world.0.borrow_mut().copies[self.rng.usize(..PEOPLE.len())].merges_with.insert(target);
                }
                18..=27 => {
                    let paths = self.paths();
                    self.world.0.borrow_mut().copies[self.rng.usize(..PEOPLE.len())].merged_paths.extend(paths);
                }
                2 | 3 => {
                    let (copy, name) = (self.rng.usize(..PEOPLE.len()), self.rng.choice(["ann", "cy", "dee"]).unwrap());
                    self.world.0.borrow_mut().rename(copy, name);
                }
                _ => {}
            }
            let longest = self.rng.choice([1, 300, 1500, 3000, 70_000, 400_000]).unwrap();
            let until = self.now() + TimeDelta::milliseconds(self.rng.i64(0..longest));
            self.run(Some(until));
        }
        self.run(None);
    }

    /// Once the faults are over and every lease has lapsed, a race has exactly one winner.
    fn calm(&mut self) {
        self.weather = Weather::default();
        self.reports.clear();
        let open: Vec<_> = {
            let state = &mut *self.world.0.borrow_mut();
            state.lingering.clear();
            for copy in &mut state.copies {
                copy.evidence.clear();
                copy.merged_paths.clear();
                copy.merges_with.clear();
            }
            state.now += TimeDelta::hours(25);
            (1..=RECORDS).map(record).filter(|record| !state.finished.contains(record)).collect()
        };
        for copy in 0..PEOPLE.len() {
            let footprint = Some(vec![RepoPath::parse("src").unwrap()]);
            let Some(target) = self.rng.choice(&open) else { return };
            self.spawn(copy, Request::new(target, Verb::Reserve { footprint, take_over: false, queued: false }));
        }
        self.run(None);
        let winners = self.reports.iter().filter(|report| report.is_ok()).count();
        assert_eq!(winners, 1, "{}", self.world.0.borrow().promises.history.join("\n"));
    }
}

/// Returns how many holds were won in the storm, and how often two shared a path.
fn history(seed: u64) -> (usize, usize) {
    let mut rng = Rng::with_seed(seed);
    let world = World::new(&PEOPLE, rng.choice([1, 2, 2, 10]).unwrap());
    for copy in &mut world.0.borrow_mut().copies {
        copy.skew = TimeDelta::seconds(rng.choice([0, 0, 17, 150, 299]).unwrap());
    }
    let mut chance = || rng.choice([0, 5, 30]).unwrap();
    let weather = Weather { cut: chance(), kill: chance(), stall: chance() * 2 };
    let mut scheduler = Scheduler { world, rng, weather, waiting: Vec::new(), reports: Vec::new() };
    scheduler.storm();
    let wins = scheduler.world.0.borrow().promises.wins;
    let shares = scheduler.world.0.borrow().promises.shares.get();
    scheduler.calm();
    (wins, shares)
}

#[test]
fn no_history_has_two_winners_and_each_ends_with_one() {
    let range = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| "0..2000".to_owned());
    let (first, end) = range.split_once("..").map(|(a, b)| (a.parse::<u64>().unwrap(), b.parse().unwrap())).unwrap();
    let survive = |seed| {
        std::panic::catch_unwind(|| history(seed))
            .unwrap_or_else(|_| panic!("seed {seed} fails; replay it with SIMULATION_SEEDS={seed}..{}", seed + 1))
    };
    let (wins, shares) = (first..end).map(survive).fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    assert!(shares as u64 >= (end - first) / 20, "only {shares} overlaps were allowed, so the histories test little");
    assert!(wins as u64 >= end - first, "only {wins} holds were won, so the histories test little");
}
