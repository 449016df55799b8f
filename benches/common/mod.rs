//! Timing, limits, and what plain git would do.

use std::time::Instant;

use crate::world::Person;

pub fn milliseconds(run: impl FnOnce()) -> f64 {
    let started = Instant::now();
    run();
    started.elapsed().as_secs_f64() * 1e3
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The medians of things that take turns, so that a busy moment slows them alike. Each is given the round.
pub fn race<const N: usize>(rounds: usize, runners: [&dyn Fn(usize); N]) -> [f64; N] {
    let times: Vec<[f64; N]> = (0..=rounds).map(|round| runners.map(|run| milliseconds(|| run(round)))).collect();
    std::array::from_fn(|runner| median(times[1..].iter().map(|round| round[runner]).collect()))
}

pub fn list_with_git(person: &Person) {
    person.run("git", &["for-each-ref", "--format=%(refname) %(objectname) %(contents)", VIEW]).ok();
}

/// What a script would do, with nothing parsed, checked or confirmed. It pushes to the ref `destination`.
pub fn reserve_with_git(person: &Person, tree: &str, destination: &str) {
    person.git("fetch -q --prune origin");
    list_with_git(person);
    let commit = person.git(&format!("commit-tree -m {destination} {tree}"));
    person.git(&format!("push -q origin {commit}:{destination}"));
}

#[derive(Default)]
pub struct Verdict {
    pub over: usize,
}

impl Verdict {
    pub fn against(&mut self, value: f64, limit: Option<f64>) -> String {
        let is_over = limit.is_some_and(|limit| value > limit);
        self.over += usize::from(is_over);
        format!(
            "{value:.2} | {}{}",
            limit.map(|limit| limit.to_string()).unwrap_or_default(),
            if is_over { " OVER" } else { "" }
        )
    }

    pub fn row(&mut self, what: &str, branches: usize, ours: f64, theirs: f64, limit: Option<f64>) {
        println!("| {what} | {branches} | {ours:.1} | {theirs:.1} | {} |", self.against(ours / theirs, limit));
    }
}

pub const VIEW: &str = "refs/remotes/origin/abcd-reserved/";
