//! Wrapping text to the width of a terminal. Text for a pipe is never wrapped.

use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

/// The indent from which a line is text to be copied, such as the lines for a hook, and is left as it is.
const VERBATIM_INDENT: usize = 4;

/// Wraps each line of `text` that is wider than `width`. The rest of a line is indented a little more than its start.
pub fn wrapped(text: &str, width: Option<usize>) -> String {
    Vec::from_iter(text.lines().map(|line| wrapped_line(line, width))).join("\n")
}

/// Wraps a message as [`wrapped`] does, apart from the lines in it that are to be copied.
pub fn wrapped_message(text: &str, width: Option<usize>) -> String {
    let wrap = |line| wrapped_line(line, width.filter(|_| indent_of(line) < VERBATIM_INDENT));
    Vec::from_iter(text.split('\n').map(wrap)).join("\n")
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn wrapped_line(line: &str, width: Option<usize>) -> String {
    let Some(width) = width else { return line.to_owned() };
    let indent = " ".repeat(indent_of(line) + 4);
    // A path or an id must stay in one piece, so that it can be copied.
    let options = Options::new(width).word_splitter(WordSplitter::NoHyphenation).break_words(false);
    let options = options.word_separator(WordSeparator::Custom(words)).wrap_algorithm(WrapAlgorithm::FirstFit);
    textwrap::fill(line, options.subsequent_indent(&indent))
}

/// Splits a line after its spaces, apart from those in a command between backticks.
fn words(mut rest: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    Box::new(std::iter::from_fn(move || {
        let mut is_in_command = false;
        let is_end = |&(at, c): &(usize, char)| {
            let starts_word = !is_in_command && c != ' ' && rest[..at].ends_with(' ');
            is_in_command ^= c == '`';
            starts_word
        };
        let (word, after) = rest.split_at(rest.char_indices().find(is_end).map_or(rest.len(), |(at, _)| at));
        rest = after;
        (!word.is_empty()).then(|| Word::from(word))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_breaks_between_words_and_never_in_a_command() {
        let text = "hint: talk to them, or run `git abcd reserve --wait 1h`, and see src/a-b.rs\n    exec \"$hook\" --then sh -e \"$0\" -- \"$@\"";
        let expected = "hint: talk to them,\n    or run\n    `git abcd reserve --wait 1h`,\n    and see\n    src/a-b.rs\n    exec \"$hook\" --then sh -e \"$0\" -- \"$@\"";
        assert_eq!(wrapped_message(text, Some(20)), expected);
        assert_eq!(wrapped_message(text, None), text);
    }
}
