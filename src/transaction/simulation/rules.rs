//! Scripted races for the numbered rules in `docs/dev/guarantees.md`. Each test sets up a history that would go wrong
//! without its rule. `.ci/mutants` finds a rule's tests by the `rule_<number>_` at the start of their names.

use chrono::TimeDelta;

use super::world::{Fault, Point, Process, Report, World, record};
use crate::rules::conflict::Conflict;
use crate::rules::data::lease::Lease;
use crate::rules::data::path::RepoPath;
use crate::rules::data::request::{Request, Verb};
use crate::rules::plan::Act;
use crate::rules::refusal::Refusal;
use crate::transaction::Failure;

// These are the indexes of the copies. Ann has two.
const ANN: usize = 0;
const ANN_2: usize = 1;
const BOB: usize = 2;

fn world(cap: usize) -> World {
    World::new(&["ann", "ann", "bob"], cap)
}

/// Gives `request` a lease of exactly this many minutes.
fn for_minutes(minutes: i64, request: Request) -> Request {
    Request { lease: Lease::Exactly(TimeDelta::minutes(minutes)), ..request }
}

/// Builds a request to reserve `path` for the record with this number.
fn asking(number: usize, path: &str, take_over: bool) -> Request {
    let footprint = Some(vec![RepoPath::parse(path).unwrap()]);
    Request::new(&record(number), Verb::Reserve { footprint, take_over, queued: false })
}

fn reserve(number: usize, path: &str) -> Request {
    asking(number, path, false)
}

fn renew(number: usize) -> Request {
    Request::new(&record(number), Verb::Renew)
}

impl World {
    /// Starts an act, and stops it just before `point`.
    fn until(&self, copy: usize, request: Request, point: Point) -> Process {
        self.start(copy, request, false).until(point)
    }

    /// Runs an act from start to end, with no faults.
    fn act(&self, copy: usize, request: Request) -> Report {
        self.start(copy, request, false).end()
    }

    /// Moves every clock forward.
    fn pass(&self, minutes: i64) {
        self.0.borrow_mut().now += TimeDelta::minutes(minutes);
    }

    /// Lists the paths that the remote shows as reserved for a record, or returns "released".
    fn paths(&self, number: usize) -> String {
        let state = self.0.borrow();
        let tip = state.tip(number);
        if tip.released_at.is_some() {
            "released".to_owned()
        } else {
            crate::text::join(tip.footprint.iter().map(RepoPath::as_str))
        }
    }
}

impl Process {
    /// Runs the act until it is next suspended at `point`.
    fn until(mut self, point: Point) -> Self {
        loop {
            assert!(self.step(Fault::None).is_none(), "the act ended before {point:?}");
            if self.at == point {
                return self;
            }
        }
    }

    /// Runs one step of the act with `fault`. The act must not end in that step.
    fn meets(mut self, fault: Fault) -> Self {
        assert!(self.step(fault).is_none());
        self
    }

    /// Runs the rest of the act, with no faults.
    fn end(mut self) -> Report {
        (0..10_000).find_map(|_| self.step(Fault::None)).unwrap()
    }
}

/// Whether the act was refused because its paths overlap another reservation.
fn overlaps(report: &Report) -> bool {
    matches!(report, Err(Failure::Refused(Refusal::Conflict(Conflict::Overlap(_)))))
}

#[test]
fn rule_1_the_read_that_discovers_a_lost_push_does_not_confirm_it() {
    let world = world(10);
    let ann = world.until(ANN, reserve(2, "a"), Point::Commit).meets(Fault::Linger).until(Point::Read(2));
    // Ann's fetch has seen record 1 as free. Bob wins it before her push lands, and the same fetch then finds her
    // commit.
    world.act(BOB, reserve(1, "a")).unwrap();
    let late = world.0.borrow_mut().lingering.remove(0);
    assert!(world.0.borrow_mut().commit(&late));
    assert!(overlaps(&ann.end()));
}

#[test]
fn rule_2_a_commit_that_is_no_longer_the_tip_has_not_won() {
    let world = world(10);
    let first = world.until(ANN, reserve(1, "a"), Point::Reply);
    world.act(ANN_2, asking(1, "a", true)).unwrap();
    assert!(matches!(first.end(), Err(Failure::Refused(Refusal::Held(_)))));
}

#[test]
fn rule_2_a_hold_that_lapses_during_the_read_has_not_won() {
    let world = world(10);
    let ann = world.until(ANN, for_minutes(1, reserve(1, "a")), Point::Reply).until(Point::Receive);
    world.pass(7);
    world.act(BOB, reserve(2, "a")).unwrap();
    assert!(overlaps(&ann.end()));
}

#[test]
fn rule_2_a_record_finished_meanwhile_is_not_won() {
    let world = world(10);
    let ann = world.until(ANN, reserve(1, "a"), Point::Push);
    world.0.borrow_mut().finish(record(1));
    assert!(matches!(ann.end(), Err(Failure::Refused(Refusal::Finished(..)))));
    assert_eq!(world.paths(1), "released");
}

#[test]
fn rule_3_a_rival_is_judged_by_when_the_read_began() {
    let world = world(10);
    let ann = world.until(ANN, reserve(2, "a"), Point::Push);
    world.act(BOB, for_minutes(1, reserve(1, "a"))).unwrap();
    let ann = ann.until(Point::Receive);
    // The reservation that Ann has read expires before her fetch ends, but Bob has renewed it meanwhile.
    world.act(BOB, renew(1)).unwrap();
    world.pass(7);
    assert!(overlaps(&ann.end()));
}

#[test]
fn rule_4_racing_past_the_cap_is_a_conflict() {
    let world = world(1);
    let second = world.until(ANN_2, reserve(2, "b"), Point::Push);
    world.act(ANN, reserve(1, "a")).unwrap();
    assert!(matches!(second.end(), Err(Failure::Refused(Refusal::Conflict(Conflict::Cap { .. })))));
    assert_eq!(world.paths(2), "released");
}

#[test]
fn rule_4_the_cap_counts_a_hold_through_its_grace() {
    let world = world(1);
    world.act(ANN, for_minutes(1, reserve(1, "a"))).unwrap();
    world.pass(5);
    assert!(world.act(ANN_2, reserve(2, "b")).is_err());
    world.pass(1);
    world.act(ANN_2, reserve(2, "b")).unwrap();
}

#[test]
fn rule_5_an_act_killed_before_its_confirm_is_confirmed_by_the_next() {
    let world = world(10);
    let ann = world.until(ANN, reserve(2, "a"), Point::Push);
    world.act(BOB, reserve(1, "a")).unwrap();
    drop(ann.until(Point::Connect));
    assert!(overlaps(&world.act(ANN, renew(2))));
    assert_eq!(world.paths(2), "released");
}

#[test]
fn rule_5_a_renewal_that_lands_after_the_old_expiry_is_confirmed() {
    let world = world(10);
    world.act(ANN, for_minutes(1, reserve(1, "a"))).unwrap();
    let ann = world.until(ANN, renew(1), Point::Push);
    world.pass(7);
    world.act(BOB, reserve(2, "a")).unwrap();
    assert!(overlaps(&ann.end()));
}

#[test]
fn rule_5_a_shortened_lease_that_lapses_before_the_reply_is_not_reported() {
    let world = world(10);
    world.act(ANN, reserve(1, "a")).unwrap();
    let ann = world.until(ANN, for_minutes(1, renew(1)), Point::Reply);
    world.pass(7);
    world.act(BOB, reserve(1, "a")).unwrap();
    assert!(matches!(ann.end(), Err(Failure::Refused(Refusal::Held(_)))));
}

#[test]
fn rule_6_old_paths_stay_held_until_the_new_are_confirmed_and_come_back_if_they_are_not() {
    let world = world(10);
    world.act(ANN, reserve(2, "old")).unwrap();
    let ann = world.until(ANN, reserve(2, "new"), Point::Push);
    world.act(BOB, reserve(1, "new")).unwrap();
    let ann = ann.until(Point::Reply);
    assert!(overlaps(&world.act(BOB, reserve(3, "old"))));
    assert!(overlaps(&ann.end()));
    assert_eq!(world.paths(2), "old");
}

#[test]
fn rule_6_a_withdrawn_take_over_gives_the_hold_back_to_its_copy() {
    let world = world(10);
    let held = world.act(ANN, reserve(2, "old")).unwrap().remove(0).claim;
    let second = world.until(ANN_2, asking(2, "new", true), Point::Push);
    world.act(BOB, reserve(1, "new")).unwrap();
    assert!(overlaps(&second.end()));
    assert_eq!(*world.0.borrow().tip(2), held);
}

#[test]
fn rule_6_a_narrowing_that_was_never_noted_does_not_cost_the_hold() {
    let world = world(10);
    world.act(ANN, reserve(2, "src")).unwrap();
    drop(world.until(ANN, reserve(2, "src/a"), Point::Reply));
    let widening = world.until(ANN, reserve(2, "docs"), Point::Push);
    world.act(BOB, reserve(1, "docs")).unwrap();
    assert!(overlaps(&widening.end()));
    assert_eq!(world.paths(2), "src/a");
}

#[test]
fn rule_7_one_copys_acts_on_a_record_take_turns_and_a_death_frees_the_lock() {
    let world = world(10);
    let reserving = world.until(ANN, reserve(1, "a"), Point::Reply).until(Point::Receive);
    let mut releasing = world.start(ANN, Request::release(&record(1)), false);
    assert!((0..50).all(|_| releasing.step(Fault::None).is_none() && releasing.at == Point::Lock));
    drop(reserving);
    assert_eq!(releasing.end().unwrap()[0].act, Act::Released);
}

#[test]
fn rule_8_what_came_of_a_failed_push_is_read_from_origin_or_is_unknown() {
    let world = world(10);
    let cut_at = |number, point| world.until(ANN, reserve(number, &number.to_string()), point).meets(Fault::Cut);
    assert!(matches!(cut_at(1, Point::Commit).end(), Err(Failure::Failed(_))));
    assert_eq!(cut_at(2, Point::Reply).end().unwrap()[0].act, Act::Reserved);
    assert!(matches!(cut_at(3, Point::Reply).step(Fault::Cut), Some(Err(Failure::Unknown(..)))));
}

#[test]
fn rule_9_whoever_relies_on_a_merge_writes_its_tombstone_and_the_holders_renewal_loses() {
    let world = world(10);
    world.act(ANN, reserve(1, "a")).unwrap();
    world.0.borrow_mut().copies[BOB].merged_records.insert(record(1));
    world.act(BOB, reserve(2, "a")).unwrap();
    assert!(matches!(world.act(ANN, renew(1)), Err(Failure::Refused(Refusal::Merged(_)))));
}

#[test]
fn rule_9_a_renewal_that_lands_first_is_judged_afresh() {
    let world = world(10);
    world.act(ANN, reserve(1, "a")).unwrap();
    world.0.borrow_mut().copies[BOB].merged_records.insert(record(1));
    let bob = world.until(BOB, reserve(2, "a"), Point::Push);
    world.pass(1);
    world.act(ANN, renew(1)).unwrap();
    world.0.borrow_mut().copies[BOB].merged_records.clear();
    assert!(overlaps(&bob.end()));
    assert_eq!(world.paths(1), "a");
}

#[test]
fn rule_4_a_hand_over_that_races_its_holder_past_the_cap_is_taken_back() {
    let world = world(1);
    let held = world.act(ANN, reserve(2, "a")).unwrap().remove(0).claim;
    let to_bob = Verb::HandTo(
        crate::rules::data::holder::Holder::username("bob").unwrap(),
        crate::rules::data::holder::CopyKey::from_random([9; 16]),
    );
    let ann = world.until(ANN, Request::new(&record(2), to_bob), Point::Push);
    world.act(BOB, reserve(1, "b")).unwrap();
    assert!(matches!(ann.end(), Err(Failure::Refused(Refusal::Conflict(Conflict::Cap { .. })))));
    assert_eq!(*world.0.borrow().tip(2), held);
}

/// Makes a world in which Ann has reserved `a` and `b`, and Bob believes that her work on `a` has been merged.
fn partly_merged() -> World {
    let world = world(10);
    let footprint = Some(crate::rules::testing::paths("a b"));
    world.act(ANN, Request::new(&record(1), Verb::Reserve { footprint, take_over: false, queued: false })).unwrap();
    world.0.borrow_mut().copies[BOB].merged_paths.insert(RepoPath::parse("a").unwrap());
    world
}

#[test]
fn rule_11_whoever_relies_on_a_freed_path_narrows_the_reservation_and_changes_nothing_else() {
    let world = partly_merged();
    let before = world.0.borrow().tip(1).clone();
    world.pass(1);
    world.act(BOB, reserve(2, "a")).unwrap();
    let after = world.0.borrow().tip(1).clone();
    assert_eq!(
        (world.paths(1).as_str(), after.holder, after.copy, after.term),
        ("b", before.holder, before.copy, before.term)
    );
    assert!(overlaps(&world.act(BOB, reserve(3, "b"))));
}

#[test]
fn rule_11_the_holder_gets_a_freed_path_back_only_by_a_confirmed_reserve() {
    let world = partly_merged();
    world.act(BOB, reserve(2, "a")).unwrap();
    world.act(ANN, renew(1)).unwrap();
    assert_eq!(world.paths(1), "b");
    assert!(overlaps(&world.act(ANN, reserve(1, "a"))));
}

#[test]
fn rule_11_a_renewal_that_lands_first_keeps_its_paths() {
    let world = partly_merged();
    let bob = world.until(BOB, reserve(2, "a"), Point::Push);
    world.pass(1);
    world.act(ANN, renew(1)).unwrap();
    world.0.borrow_mut().copies[BOB].merged_paths.clear();
    assert!(overlaps(&bob.end()));
    assert_eq!(world.paths(1), "a, b");
}
