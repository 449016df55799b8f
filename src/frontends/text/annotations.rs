//! The findings of `check` as workflow commands, which GitHub Actions shows on the files of a pull request.

use crate::commands::check::Checked;
use crate::commands::in_flight::BranchRow;
use crate::commands::rows::{OverlapRow, Row};
use crate::messages::safe;
use crate::rules::data::names::apart_from_names;

/// GitHub shows no more than this many errors for one step, and as many warnings.
const MOST_SHOWN: usize = 10;

/// Formats one annotation. Everything in it is escaped, so that no path or note can end it or start another.
fn annotation(level: &str, file: &str, message: &str) -> String {
    let escape = |text: &str| safe(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let file = escape(file).replace(':', "%3A").replace(',', "%2C");
    format!("::{level} file={file},title=git-abcd::{}", escape(message))
}

/// Returns an error for each reserved file, and a warning for each that is shared or that another branch changes.
pub fn of_check(checked: &Checked) -> Vec<String> {
    let on_overlap = |level, OverlapRow { path, held, reservation: Row { tip, wording }, .. }: &OverlapRow| {
        annotation(level, path, &wording.path_held(path, held, tip))
    };
    let mut warnings = Vec::new();
    for BranchRow { branch, paths, names, wording, .. } in &checked.branches {
        let verb = if checked.is_pull_request { "conflicts with" } else { "is also changed by" };
        let message = format!("this file {verb} {}", wording.branch(branch));
        for clash in names {
            let why = wording.audience.because_of_names(std::slice::from_ref(clash));
            warnings.push(annotation("warning", &clash.ours, &format!("{message}{why}")));
        }
        warnings.extend(apart_from_names(paths, names).iter().map(|path| annotation("warning", path, &message)));
    }
    warnings.extend(checked.allowed.iter().map(|overlap| on_overlap("warning", overlap)));
    let errors = checked.overlaps.iter().map(|overlap| on_overlap("error", overlap));
    errors.take(MOST_SHOWN).chain(warnings.into_iter().take(MOST_SHOWN)).collect()
}
