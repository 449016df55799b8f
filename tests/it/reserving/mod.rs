//! Reserving, renewing, releasing and looking.
