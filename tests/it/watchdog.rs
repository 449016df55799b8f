//! Keeping a test from hanging, and from depending on how its process was started.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Once};
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// How long a test may go without starting a program. The limit only ends a test that hangs.
const PATIENCE: Duration = Duration::from_secs(600);

/// The limit on every wait of one test. Each is a wait for one of the test's programs, so ending those ends the wait.
pub struct Watchdog {
    pub pulse: Sender<()>,
    has_barked: Arc<AtomicBool>,
}

impl Watchdog {
    /// Watches over the test whose programs have `root` in their environment.
    pub fn start(root: &Path) -> Self {
        static SIGNALS: Once = Once::new();
        SIGNALS.call_once(stop_passing_on_ignored_signals);
        Self::with_patience(root, PATIENCE)
    }

    fn with_patience(root: &Path, patience: Duration) -> Self {
        let (pulse, pulses) = mpsc::channel();
        let has_barked = Arc::<AtomicBool>::default();
        let flag = Arc::clone(&has_barked);
        let mark = format!("GIT_CEILING_DIRECTORIES={}", root.display());
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        std::thread::spawn(move || {
            loop {
                match pulses.recv_timeout(patience) {
                    Ok(()) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) if flag.swap(true, Ordering::SeqCst) && patience == PATIENCE => {
                        let _ =
                            writeln!(std::io::stderr(), "{test} still hangs, although its programs have been ended");
                        std::process::abort();
                    }
                    Err(RecvTimeoutError::Timeout) => end_programs_with(&mark),
                }
            }
        });
        Self { pulse, has_barked }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        assert!(!self.has_barked.load(Ordering::SeqCst) || std::thread::panicking(), "the test hung");
    }
}

fn end_programs_with(variable: &str) {
    let mut system = System::new();
    let with_environment = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, with_environment);
    let own = system.processes().values().filter(|process| process.environ().iter().any(|set| set == variable));
    own.for_each(|process| _ = process.kill());
}

/// A child inherits a signal that is ignored, as under `nohup` or after `&`, but not one that is caught. So each is
/// caught here. A hang-up then does nothing to this process, and the others do what they usually do.
fn stop_passing_on_ignored_signals() {
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU] {
            signal_hook::flag::register_conditional_default(signal, Arc::new((signal != SIGHUP).into())).unwrap();
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
#[should_panic = "the test hung"]
fn a_wait_that_would_never_end_fails_its_test() {
    let dir = tempfile::tempdir().unwrap();
    let _watchdog = Watchdog::with_patience(dir.path(), Duration::from_millis(200));
    std::process::Command::new("sleep").arg("1000").env("GIT_CEILING_DIRECTORIES", dir.path()).status().unwrap();
}
