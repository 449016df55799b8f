//! How many connections each command makes.

use super::{alone, footprint, pair};
use crate::world::OTHER_COPY;

#[test]
fn a_new_hold_costs_three_connections_and_keeping_or_ending_it_one() {
    let (world, pat) = alone();
    world.hold("iss-2", "quinn", OTHER_COPY, &["z"], -200, -80);
    pat.on_connection("");
    for (line, expected) in [
        ("reserve iss-1 --footprint a", "upload receive upload"),
        ("reserve iss-1 --renew", "receive"),
        ("reserve iss-1 --renew --lease 10m", "receive"),
        ("reserve iss-1 --footprint a", "upload receive"),
        ("reserve iss-1 --footprint a b", "upload receive upload"),
        ("reserve iss-1 --footprint c", "upload receive upload receive"),
        ("fence iss-1", "upload receive"),
        ("reserve iss-1 --release", "receive"),
        ("reserve iss-2 iss-3 --footprint d", "upload receive upload"),
        ("reserve iss-2 iss-3 --renew", "receive"),
        ("peers", "upload"),
        ("peers --offline", ""),
        ("reserve --holder", ""),
    ] {
        pat.abcd(line).ok();
        assert_eq!(pat.connections().join(" "), expected, "{line}");
    }
    assert_eq!(footprint(&world, "iss-1"), ["c"]);
}

#[test]
fn hearing_no_costs_one_connection() {
    let (_world, pat, quinn) = pair();
    pat.abcd("reserve iss-1 --footprint a").ok();
    quinn.on_connection("");
    for line in ["reserve iss-1 --footprint b", "reserve iss-2 --footprint a"] {
        quinn.abcd(line).exits(3);
        assert_eq!(quinn.connections(), ["upload"]);
    }
}

#[test]
fn only_a_rejected_renewal_costs_a_fetch() {
    let (world, pat) = alone();
    pat.abcd("reserve iss-1 --footprint a").ok();
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], 0, 60);
    pat.on_connection("");
    pat.abcd("reserve iss-1 --renew").exits(3).says("reserved by quinn");
    assert_eq!(pat.connections(), ["receive", "upload"]);
}

#[test]
fn renders_try_no_connection_and_state_the_views_age() {
    let (_world, pat) = alone();
    pat.abcd("reserve iss-1 --footprint a").ok();
    pat.on_connection("exit 1");
    for line in ["", "iss-1", "peers --offline"] {
        pat.abcd(line).ok().says("iss-1").says("last fetched ").says(" ago (");
        assert!(pat.abcd(&format!("{line} --json")).ok().json()["view"]["age_seconds"].is_u64());
    }
    assert_eq!(pat.connections(), [""; 0]);
}
