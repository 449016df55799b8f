//! Telling Markdown's fenced code blocks from the prose around them.

/// Follows a Markdown text line by line, and knows whether a code block is open.
#[derive(Default)]
pub struct CodeBlocks<'a> {
    opening_fence: Option<&'a str>,
}

impl<'a> CodeBlocks<'a> {
    /// Takes the next line, and says whether it is prose. A fence itself is not.
    pub fn is_prose(&mut self, line: &'a str) -> bool {
        let text = line.trim();
        let after_marks = text.trim_start_matches(['`', '~']);
        let marks = &text[..text.len() - after_marks.len()];
        match self.opening_fence {
            Some(fence) if after_marks.is_empty() && marks.starts_with(fence) => self.opening_fence = None,
            Some(_) => {}
            None if marks.len() >= 3 && !after_marks.contains('`') => self.opening_fence = Some(marks),
            None => return true,
        }
        false
    }
}
