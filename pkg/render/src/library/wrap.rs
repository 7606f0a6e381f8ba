//! `wordwrap`, which breaks lines where Python's `textwrap` does.

use zester_value::Value;

use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::python::{self, Arguments, string, strings};

struct Wrapper {
    width: usize,
    breaks_long_words: bool,
    breaks_on_hyphens: bool,
}

pub fn word_wrap(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [width, long_words, newline, hyphens] =
        arguments.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let wrapper = Wrapper {
        width: width.size_or(79)?,
        breaks_long_words: long_words.flag_or(true)?,
        breaks_on_hyphens: hyphens.flag_or(true)?,
    };
    if wrapper.width == 0 {
        fail!("the width must be more than 0");
    }
    let text = string(&value)?;
    run.spend_on_items(text.len() / 4)?;
    let mut lines = Vec::new();
    for paragraph in strings::lines(text, false) {
        let wrapped = wrapper.wrap(&paragraph.chars().collect::<Vec<_>>());
        lines.extend(if wrapped.is_empty() { vec!["".into()] } else { wrapped });
    }
    python::join(&newline.text_or(&run.setting.syntax.newline_sequence)?, &lines, false)
}

fn is_blank(chunk: &[char]) -> bool {
    chunk.iter().all(char::is_ascii_whitespace)
}

impl Wrapper {
    /// Whether a line may break before `text[at]`.
    fn may_break(&self, text: &[char], at: usize) -> bool {
        let is = |offset: isize, test: fn(char) -> bool| {
            at.checked_add_signed(offset).and_then(|at| text.get(at)).is_some_and(|c| test(*c))
        };
        let letter: fn(char) -> bool = |c| c.is_alphabetic() || c == '_';
        let hyphen: fn(char) -> bool = |c| c == '-';
        let ends_word: fn(char) -> bool = |c| c.is_alphanumeric() || "_!\"'&.,?".contains(c);
        let starts_word: fn(char) -> bool = |c| c.is_alphanumeric() || c == '_';
        let after_hyphen = is(-1, hyphen)
            && is(-2, letter)
            && (is(-3, letter) || is(-3, hyphen) && is(-4, letter))
            && is(0, letter)
            && (is(1, letter) || is(1, hyphen) && is(2, letter));
        let dash_at = |start: isize| {
            is(start - 1, ends_word) && is(start, hyphen) && is(start + 1, hyphen) && is(start + 2, starts_word)
        };
        is_blank(&text[at - 1..at]) != is_blank(&text[at..=at])
            || self.breaks_on_hyphens && (after_hyphen || dash_at(0) || dash_at(-2))
    }

    fn wrap(&self, text: &[char]) -> Vec<Value> {
        let mut cuts: Vec<_> = (0..text.len()).filter(|at| *at == 0 || self.may_break(text, *at)).collect();
        cuts.push(text.len());
        let mut chunks: Vec<_> = cuts.windows(2).rev().map(|cut| &text[cut[0]..cut[1]]).collect();
        let mut lines = Vec::new();
        while !chunks.is_empty() {
            chunks.pop_if(|chunk| !lines.is_empty() && is_blank(chunk));
            let mut line = self.fill_line(&mut chunks);
            line.pop_if(|chunk| is_blank(chunk));
            if !line.is_empty() {
                lines.push(String::from_iter(line.concat()).into());
            }
        }
        lines
    }

    /// Takes from the end of `chunks` what fits on one line.
    fn fill_line<'a>(&self, chunks: &mut Vec<&'a [char]>) -> Vec<&'a [char]> {
        let (mut line, mut room) = (Vec::new(), self.width);
        while let Some(chunk) = chunks.pop_if(|chunk| chunk.len() <= room) {
            room -= chunk.len();
            line.push(chunk);
        }
        match chunks.last_mut() {
            Some(long) if long.len() > self.width && self.breaks_long_words => {
                let hyphen = long[..room].iter().rposition(|c| *c == '-');
                let hyphen = hyphen.filter(|at| self.breaks_on_hyphens && long[..*at].iter().any(|c| *c != '-'));
                let (head, tail) = long.split_at(hyphen.map_or(room, |at| at + 1));
                line.push(head);
                *long = tail;
            }
            Some(_) if line.is_empty() => line.extend(chunks.pop()),
            _ => {}
        }
        line
    }
}
