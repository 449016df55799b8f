//! Text for `git abcd similar`.

use super::{age_line, left_out_lines};
use crate::commands::similar::{CutShort, Similar, SimilarRow};
use crate::frontends::output::{CAUTION, DIM, paint};
use crate::messages::{Audience, safe};
use crate::text::count;

/// Lists the closest work, one piece to a line, and then what could not be looked at.
pub fn similar(found: &Similar, reader: Audience) -> String {
    if !found.has_question {
        return "there is no work here to compare yet; to ask about a task, run `git abcd similar <words>`".to_owned();
    }
    let line = |SimilarRow { found, wording, .. }: &SimilarRow| {
        let label = if found.is_likely { paint(CAUTION, "likely ") } else { paint(DIM, "related") };
        format!("{label}  {}", safe(&wording.resemblance(found)))
    };
    let mut lines: Vec<String> = found.similar.iter().map(line).collect();
    if lines.is_empty() {
        lines.push("nothing similar was found".to_owned());
    }
    lines.extend(left_out_lines(&found.left_out, reader));
    for CutShort { target, changes_read } in &found.history_cut_short {
        let read = count(*changes_read, "change");
        lines.push(paint(
            DIM,
            safe(&format!("of what reached {} lately, only the last {read} could be compared", reader.name(target))),
        ));
    }
    if found.partly_compared > 0 {
        let pieces = count(found.partly_compared, "piece");
        lines.push(paint(
            CAUTION,
            format!("this clone lacks the changes in {pieces} of work, so those changes were not compared"),
        ));
    }
    lines.extend((found.view.is_stale() && !found.view.has_no_remote).then(|| age_line(found.view, reader)));
    lines.join("\n")
}
