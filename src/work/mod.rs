//! Every piece of work that this clone knows of, and how any two of them merge.
//!
//! A command starts from a [`Snapshot`] of the last fetch, and asks it for the [`WorkList`].
//!
//! | question | files |
//! |---|---|
//! | what is this worktree working on? | `branch` finds its branch, its reservation and where it is pushed. `changes` lists what the person has changed, and `stored` keeps notes on each reservation |
//! | has it been merged? | `record` describes the work in its reservation so that others can tell, and `own_merge` tells it for the holder |
//! | what has been pushed? | `survey` finds the branches in flight, with `dates`, `known_history` and `side_notes`. `describe` reads each, and `saved` keeps the result |
//! | what work is there? | `list` joins reservations, pushed branches and worktrees. `local_branch` says which of them are the same work, and `sides` which versions could be merged today |
//! | whose is it, and who came first? | `owners` |
//! | what may be news? | `facts` |
//! | has it been given up? | `abandoned` |
//! | who else is at this path? | `at_paths`. `focus` lists the work as far as it concerns a few paths |
//! | would this edit begin a conflict? | `edit_trial` |
//! | do two pieces of work conflict? | `compare` gives the verdict. `merger` makes the merges, `overlays` chooses the uncommitted files for them, and `memo` remembers the results. `names` adds repeated numbers and names that differ only in case, and `directories` looks for those in a target |
//! | is somebody doing the same? | `pieces` gathers what there is to compare, `sketcher` reads each through `source`, and `similar` finds the closest. `kinship` rules out stacks, copies and reverts |
//! | what can be merged together? | `candidates` finds the branches for a plan, `rehearsal` merges them in order, and `provenance` says whose code they have |

mod abandoned;
mod at_paths;
mod branch;
mod candidates;
mod changes;
mod compare;
mod dates;
mod describe;
mod directories;
mod edit_trial;
mod facts;
mod focus;
mod kinship;
mod known_history;
mod list;
mod local_branch;
mod memo;
mod merger;
mod names;
mod overlays;
mod own_merge;
mod owners;
mod pieces;
mod provenance;
mod record;
mod rehearsal;
mod saved;
mod side_notes;
mod sides;
mod similar;
mod sketcher;
mod snapshot;
mod source;
mod stored;
mod survey;

pub use self::at_paths::Changing;
pub use self::branch::CurrentBranch;
pub use self::candidates::{Candidates, Omission, Selection};
pub use self::changes::Changed;
pub use self::compare::Comparing;
pub use self::dates::{DATES_FILE, commit_dates};
pub use self::edit_trial::{Clash, EditTrial};
pub use self::facts::Look;
pub use self::focus::Focus;
pub use self::known_history::KnownHistory;
pub use self::list::{Counted, Work, WorkList};
pub use self::local_branch::LocalBranch;
pub use self::memo::VERDICTS_DIR;
pub use self::names::{TakenNumber, Taker};
pub use self::pieces::Piece;
pub use self::provenance::{Origin, Provenance};
pub use self::rehearsal::{Merged, Rehearsal, Stop};
pub use self::saved::{OLDER_FILE, SURVEY_FILE, take_stamps};
pub use self::side_notes::{FetchedRequest, SideNotes};
pub use self::sides::Side;
pub use self::similar::Search;
pub use self::sketcher::SKETCHES_DIR;
pub use self::snapshot::{MergeCheck, NameLookup, Snapshot};
pub use self::source::Source;
pub use self::survey::{MOST_BRANCHES, MOST_PULL_REQUESTS, name_filter};
