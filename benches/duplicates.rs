//! `cargo bench --bench duplicates -- PAIRS OWNER/NAME=MIRROR...` measures how well `git abcd similar` finds duplicate
//! pull requests, and how often it raises a false alarm. It prints the figures in `docs/dev/benchmarks.md`, and fails
//! if more than 2% of the other requests get a likely match, or if a query takes over 200 ms.
//!
//! PAIRS is `dup_prs.md` of the DupPR data set (Yu, Li, Yin, Wang and Wang, MSR 2018). Each mirror must have
//! `refs/pull/*/head`.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod common;
#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::process::ExitCode;

use git_abcd::internal::{Checkout, Merges, ObjectId, Piece, Runner, Search};
use world::{Person, World};

/// How many earlier requests each one is compared with.
const WINDOW: usize = 200;
/// How many requests on each side of a duplicate are sampled as "other requests".
const NEIGHBOURS: usize = 6;
/// A request with more commits than this was made against the wrong branch.
const MOST_COMMITS: usize = 250;
/// The branches that requests are merged into.
const TARGETS: &str =
    "refs/heads/master refs/heads/main refs/heads/devel refs/heads/[0-9]* refs/heads/stable* refs/heads/release*";
const STAGES: [&str; 3] = ["whole request", "first commit", "first subject"];

struct Commit {
    parents: Vec<ObjectId>,
    at: i64,
    authored_at: i64,
    author: [String; 2],
    subject: String,
}

struct History {
    commits: HashMap<ObjectId, Commit>,
    /// When each commit first reached a target.
    arrivals: HashMap<ObjectId, i64>,
}

struct Request {
    number: u64,
    /// The commits that no target had when the last one was made, starting with that one.
    commits: Vec<ObjectId>,
    first: ObjectId,
    base: ObjectId,
}

impl History {
    fn read(mirror: &Person) -> Self {
        let mut commits = HashMap::new();
        for line in mirror
            .git("log --branches --glob=refs/pull/*/head --format=%H%x01%P%x01%ct%x01%at%x01%an%x01%ae%x01%s")
            .lines()
        {
            let [id, parents, at, authored_at, name, email, subject] = Vec::from_iter(line.splitn(7, '\x01'))[..]
            else {
                continue;
            };
            let commit = Commit {
                parents: parents.split_whitespace().map(|id| id.parse().unwrap()).collect(),
                at: at.parse().unwrap_or(0),
                authored_at: authored_at.parse().unwrap_or(0),
                author: [name, email].map(str::to_lowercase),
                subject: subject.to_owned(),
            };
            commits.insert(id.parse().unwrap(), commit);
        }
        let targets = mirror.git(&format!("for-each-ref --format=%(objectname) {TARGETS}")).replace('\n', " ");
        let mut arrivals = HashMap::new();
        let mut main_lines: Vec<ObjectId> = mirror
            .git(&format!("rev-list --first-parent --reverse {targets}"))
            .lines()
            .map(|id| id.parse().unwrap())
            .collect();
        main_lines.sort_by_key(|id| commits[id].at);
        for merge in main_lines {
            let mut pending = vec![merge];
            while let Some(id) = pending.pop() {
                if let std::collections::hash_map::Entry::Vacant(arrival) = arrivals.entry(id) {
                    arrival.insert(commits[&merge].at);
                    pending.extend(&commits[&id].parents);
                }
            }
        }
        Self { commits, arrivals }
    }

    fn arrival(&self, id: ObjectId) -> i64 {
        self.arrivals.get(&id).copied().unwrap_or(i64::MAX)
    }

    fn request(&self, number: u64, head: ObjectId) -> Option<Request> {
        let at = self.commits.get(&head)?.at.min(self.arrival(head));
        let (mut commits, mut bases, mut pending, mut seen) = (Vec::new(), Vec::new(), vec![head], HashSet::new());
        while let Some(id) = pending.pop().filter(|_| commits.len() <= MOST_COMMITS) {
            if id != head && self.arrival(id) < at {
                bases.push(id);
            } else if seen.insert(id) {
                commits.push(id);
                pending.extend(self.commits[&id].parents.iter().rev());
            }
        }
        let ordinary = commits.iter().rev().filter(|id| self.commits[id].parents.len() == 1);
        let first = *ordinary.min_by_key(|id| self.commits[id].authored_at)?;
        let base = bases.into_iter().max_by_key(|id| self.commits[id].at)?;
        (commits.len() <= MOST_COMMITS).then_some(Request { number, commits, first, base })
    }

    fn have_other_authors(&self, one: &Request, other: &Request) -> bool {
        let [one, other] = [one, other].map(|request| &self.commits[&request.first].author);
        one[0] != other[0] && one[1] != other[1]
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    pairs: usize,
    first: usize,
    likely: usize,
    others: usize,
    alarmed: usize,
}

impl Tally {
    fn print(&self, name: &str, stage: &str) {
        let share = |part: usize, all: usize| 100.0 * part as f64 / all as f64;
        let Self { pairs, first, likely, others, alarmed } = *self;
        let [first, likely, alarmed] = [share(first, pairs), share(likely, pairs), share(alarmed, others)];
        println!("| {name} | {stage} | {pairs} | {first:.0}% | {likely:.0}% | {others} | {alarmed:.1}% |");
    }
}

/// Maps each request that is to be asked about to its earlier duplicates, all by their positions in `requests`.
fn questions(groups: &[Vec<u64>], requests: &[Request], history: &History) -> BTreeMap<usize, Vec<usize>> {
    let position = |number: &u64| requests.binary_search_by_key(number, |request| request.number).ok();
    let listed: HashSet<u64> = groups.iter().flatten().copied().collect();
    let mut questions = BTreeMap::<usize, Vec<usize>>::new();
    for group in groups {
        let group = Vec::from_iter(group.iter().filter_map(position));
        for (count, &at) in group.iter().enumerate().skip(1) {
            for &earlier in
                group[..count].iter().filter(|&&it| history.have_other_authors(&requests[it], &requests[at]))
            {
                questions.entry(at).or_default().push(earlier);
            }
            let near = at.saturating_sub(NEIGHBOURS)..requests.len().min(at + NEIGHBOURS + 1);
            questions.extend(near.filter(|&it| !listed.contains(&requests[it].number)).map(|it| (it, Vec::new())));
        }
    }
    questions
}

/// Times the real command on the newest unmerged request for `main`, among 200 more and the merges that it reads.
/// Returns the time of the first query, and that of a later one.
fn time_command(clone: &Person, history: &History, requests: &[Request], main: ObjectId) -> [f64; 2] {
    let in_main: HashSet<ObjectId> =
        clone.git(&format!("rev-list {main}")).lines().map(|id| id.parse().unwrap()).collect();
    let is_open =
        |request: &&Request| in_main.contains(&request.base) && !history.arrivals.contains_key(&request.commits[0]);
    let mut unmerged = requests.iter().rev().filter(is_open);
    let request = unmerged.next().unwrap();
    let branches = unmerged.take(WINDOW).map(|other| (format!("pr{}", other.number), other.commits[0]));
    let refs = branches.chain([("main".to_owned(), main)]);
    let updates = String::from_iter(refs.map(|(name, id)| format!("update refs/remotes/origin/{name} {id}\n")));
    clone.feed("git", &["update-ref", "--stdin"], updates).ok();
    clone.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main");
    clone.git("config abcd.activeFor 3650d");
    clone.git(&format!("switch -qc ours {}", request.commits[0]));
    // Git reads every file again until the index is older than they are.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    clone.git("status --short");
    let ask = || common::milliseconds(|| drop(clone.abcd("similar --offline").ok()));
    [ask(), common::median((0..9).map(|_| ask()).collect())]
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let [pairs, mirrors @ ..] = &arguments[..] else { panic!("give the list of pairs, and then OWNER/NAME=MIRROR") };
    let pairs = std::fs::read_to_string(pairs).unwrap();
    println!(
        "| repository | compared from | duplicates | came first | called likely | other requests | got a likely match |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|");
    let mut totals = [Tally::default(); 3];
    let mut times = Vec::new();
    for (name, mirror) in mirrors.iter().map(|argument| argument.split_once('=').unwrap()) {
        let numbers = |row: &str| row.split(['[', ']']).filter_map(|word| word.parse().ok()).collect::<Vec<u64>>();
        let mut groups =
            Vec::from_iter(pairs.lines().filter(|row| row.starts_with(&format!("| {name} "))).map(numbers));
        groups.iter_mut().for_each(|group| group.sort_unstable());

        let world = World::empty("");
        let clone = world.person("pat");
        clone.write(".git/objects/info/alternates", &format!("{mirror}/objects\n"));
        let history = History::read(&clone.at(mirror));
        let heads = clone.at(mirror).git("for-each-ref --format='%(refname:lstrip=2) %(objectname)' refs/pull/*/head");
        let heads = heads.lines().filter_map(|line| line.split_once("/head "));
        let mut requests =
            Vec::from_iter(heads.filter_map(|(n, id)| history.request(n.parse().ok()?, id.parse().ok()?)));
        requests.sort_by_key(|request| request.number);

        let checkout = Checkout::open(&Runner::default(), &clone.dir).unwrap();
        let merges = Merges::of(&checkout).unwrap();
        let piece = |commits: &[ObjectId], base| Piece::of_commits(&merges, commits, base).unwrap();
        let mut pieces = HashMap::new();
        let mut tallies = [Tally::default(); 3];
        let questions = questions(&groups, &requests, &history);
        for (&at, duplicates) in &questions {
            let ours = &requests[at];
            let by_others = (0..at).rev().filter(|&it| history.have_other_authors(&requests[it], ours));
            let mut window = Vec::from_iter(by_others.take(WINDOW));
            window.extend(Vec::from_iter(duplicates.iter().filter(|it| !window.contains(it))));
            let others = Vec::from_iter(window.into_iter().map(|it| {
                let Request { commits, base, .. } = &requests[it];
                let other = pieces.entry(it).or_insert_with(|| piece(commits, *base)).clone();
                if history.arrival(commits[0]) <= history.arrival(ours.base) { other.beneath() } else { other }
            }));
            let first = &history.commits[&ours.first];
            let stages = [
                piece(&ours.commits, ours.base),
                piece(&[ours.first], first.parents[0]),
                Piece::of_words(&first.subject),
            ];
            for (stage, asked) in stages.iter().enumerate() {
                let search = Search { only_likely: duplicates.is_empty(), ..Search::default() };
                let found = asked.closest_among(&merges, &others, search).unwrap().closest;
                let is_it = |tip| duplicates.iter().any(|&it| requests[it].commits[0] == tip);
                for tally in [&mut tallies[stage], &mut totals[stage]] {
                    if duplicates.is_empty() {
                        tally.others += 1;
                        tally.alarmed += usize::from(found.iter().any(|found| found.is_likely));
                    } else {
                        tally.pairs += 1;
                        tally.first += usize::from(found.first().is_some_and(|found| is_it(found.other.tip)));
                        tally.likely +=
                            usize::from(found.iter().any(|found| found.is_likely && is_it(found.other.tip)));
                    }
                }
            }
        }
        tallies.iter().zip(STAGES).for_each(|(tally, stage)| tally.print(name, stage));
        let main = clone.at(mirror).git("rev-parse HEAD").parse().unwrap();
        times.push((name, time_command(&clone, &history, &requests, main)));
    }
    totals.iter().zip(STAGES).for_each(|(tally, stage)| tally.print("all", stage));
    println!("\n| repository | first query, ms | later queries, ms |\n|---|--:|--:|");
    times.iter().for_each(|(name, [first, later])| println!("| {name} | {first:.0} | {later:.0} |"));
    let is_slow = times.iter().any(|(_, [_, later])| *later > 200.0);
    ExitCode::from(u8::from(is_slow || totals.iter().any(|tally| 50 * tally.alarmed > tally.others)))
}
