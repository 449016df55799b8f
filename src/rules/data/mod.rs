//! The types that describe reservations. The decisions that are made from them are in `rules`.
//!
//! `record`, `holder`, `path`, `lease` and `branch` are the small values, and `id_rules` finds a ticket's id in a
//! branch name. `message` puts the values together as a [`message::Claim`], which is what one commit says. `trailers`
//! and `details` are its required and optional lines. `reservation` is a claim together with its commit, `log` says
//! what each commit did, and `view` is all the reservations that one fetch showed.
//!
//! `request` is what somebody asks for, and `ownership` says whose a reservation is. `overlap`, `allowed`, `shared` and
//! `verdict` describe paths that two pieces of work both want. `work_file` is a worktree's private notes on a
//! reservation, and `litter` names the untracked files that are not worth reserving.
//!
//! `flight` is a branch that somebody is working on, reserved or not, and `outline` is where it can meet another.
//! `collision` is the lines that two such branches both change, and `names` is the new paths that collide, with
//! `numbering` for numbered files. `lines` follows another branch's changes through a file that is being edited, and
//! `rewrite` is an edit that an agent is about to make. `sketch` reduces a piece of work to the tokens that `words`
//! makes.
//!
//! `closing`, `merge_message` and `history` describe the commits of the `targets`, the branches that work is merged
//! into. `recorded_work` is what a reservation says about its work, so that the work can be found among
//! those commits. `land_message` is the template for a lane's last commit.
//!
//! "The Go tool" in these files is `abcd`, a separate program that reads and writes the same reservation branches.

pub mod allowed;
pub mod branch;
pub mod closing;
pub mod collision;
pub mod details;
pub mod flight;
pub mod history;
pub mod holder;
pub mod id_rules;
pub mod land_message;
pub mod lease;
pub mod lines;
pub mod litter;
pub mod log;
pub mod merge_message;
pub mod message;
pub mod names;
pub mod numbering;
pub mod outline;
pub mod overlap;
pub mod ownership;
pub mod path;
pub mod record;
pub mod recorded_work;
pub mod request;
pub mod reservation;
pub mod rewrite;
pub mod shared;
pub mod sketch;
pub mod targets;
pub mod trailers;
pub mod verdict;
pub mod view;
pub mod words;
pub mod work_file;
