//! From the ledger to a merged change: picking, lanes, landing and the forge.

pub mod document;
