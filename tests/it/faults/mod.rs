//! Real transports, their faults, hostile remotes and the soak.
