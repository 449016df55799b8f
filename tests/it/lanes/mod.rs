//! The ledger, lanes, landing and the forge.
