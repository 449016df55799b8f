//! The acts on origin (fetch, decide, push, confirm), the view of it, and the local tier.

pub mod act;
mod checkout;
pub mod footprint;
pub mod freshness;
pub mod history;
pub mod identity;
mod origin;
pub mod settings;
#[cfg(test)]
mod simulation;
pub mod sweep;
pub mod tier;
pub mod trunk;
mod view;
pub mod wait;
pub mod wording;

pub use checkout::Checkout;
pub use origin::{Origin, Session, view_refspec};
pub use view::{LANE_BRANCHES, LANE_VIEW, Scope};
