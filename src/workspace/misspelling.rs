//! Warning of a misspelt key in the team file, but only from the commands that the real key affects.
//!
//! A command uses a setting deep in its work, and often several times. So each use adds its warning to one set for the
//! whole process, and the front end prints that set when the command ends.

use std::collections::BTreeSet;
use std::sync::Mutex;

static WARNINGS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// How many letters of a key may be wrong. A key that is further from every real one may be from a later version.
const MOST_MISTAKES: usize = 2;

/// Finds the key among `known` that `written` was most likely meant to be.
pub fn closest_key<'k>(written: &str, known: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let distances = known.map(|key| (strsim::damerau_levenshtein(written, &key.to_lowercase()), key));
    distances.min().filter(|(distance, _)| *distance <= MOST_MISTAKES).map(|(_, key)| key)
}

/// Notes that a setting has been used, although the team file misspells its key. `warning` says so.
pub(super) fn note(warning: &str) {
    if let Ok(mut warnings) = WARNINGS.lock() {
        warnings.insert(warning.to_owned());
    }
}

/// Returns the warnings that have been noted since the last call.
pub fn take_warnings() -> BTreeSet<String> {
    WARNINGS.lock().map(|mut warnings| std::mem::take(&mut *warnings)).unwrap_or_default()
}
