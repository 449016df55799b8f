//! One verdict, whoever asks and through whichever command. `generated` checks it against real merges, and `cases` has
//! a named test for each way in which it has been wrong.

mod cases;
mod changes;
mod generated;
mod remembering;
