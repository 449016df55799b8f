//! Nothing outlives `run` on a system that cannot adopt orphans, such as macOS. Linux is made into such a system by
//! making the `prctl` call fail.

use std::collections::BTreeMap;

use rustix::process::Signal;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::{ann, lingering};
use crate::fixtures::{dismiss, is_running, noted, send, stop};
use crate::world::wait_for;

/// Makes `prctl` fail for this thread, and for every process that it starts. Each test has a thread of its own.
fn forbid_adopting() {
    let failure = SeccompAction::Errno(libc::EINVAL.unsigned_abs());
    let calls = BTreeMap::from([(libc::SYS_prctl, Vec::new())]);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, failure, std::env::consts::ARCH.try_into().unwrap());
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
    assert!(rustix::process::child_subreaper().is_err());
}

/// Sh that leaves behind a plain child, an orphan, a child with no environment, and a daemon.
const STRAYS: &str = r#"stray='echo $$ >"$1/$0"; while [ -d "$1" ]; do sleep 0.05; done'
    exec >/dev/null 2>&1
    sh -c "$stray" child ~ &
    (sh -c "$stray" orphan ~ &)
    env -i PATH="$PATH" sh -c "$stray" cleared ~ &
    (setsid sh -c "$stray" daemon ~ &)
    sleep 2"#;

#[test]
fn the_commands_processes_end_with_it_and_others_do_not() {
    forbid_adopting();
    for ending in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let (_world, ann) = ann();
        let (run, _) = lingering(&ann, STRAYS);
        ann.sh("(sh -c 'echo $$ >~/stranger; while [ -d ~ ]; do sleep 0.05; done' >/dev/null 2>&1 &)").ok();
        let strays = ["child", "orphan", "cleared"].map(|name| noted(&ann, name));
        match ending {
            None => dismiss(&ann),
            Some(signal) => send(run.id(), signal),
        }
        if ending == Some(Signal::KILL) {
            wait_for("the warden's work", || !strays.into_iter().any(is_running));
        }
        run.wait_with_output().unwrap();
        assert_eq!(strays.map(is_running), [false; 3]);
        assert!(is_running(noted(&ann, "daemon")) && is_running(noted(&ann, "stranger")));
    }
}

#[test]
fn an_orphan_that_ignores_sigterm_is_killed_before_the_release() {
    forbid_adopting();
    let (world, ann) = ann();
    let orphan = "(sh -c 'trap \"\" TERM; echo $$ >~/orphan; while [ -d ~ ]; do sleep 0.05; done' >/dev/null 2>&1 &)";
    ann.on_connection(r#"! grep -qs 'State:.[RS]' "/proc/$(cat ~/orphan || echo 0)/status" || touch ~/too-early"#);
    let (run, _) = lingering(&ann, orphan);
    let orphan = noted(&ann, "orphan");
    stop(run, Signal::TERM).exits(143);
    assert!(world.is_released("iss-1") && !is_running(orphan) && !ann.has("../too-early"));
}
