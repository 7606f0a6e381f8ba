//! minijinja's tokens, grouped into text and tags, with line numbers that do not stop at 16 bits.

use std::borrow::Cow;
use std::iter::repeat_n;

use minijinja::machinery::{Token, Tokenizer};
use minijinja::syntax::SyntaxConfig;

use super::Mistake;
use crate::options::Syntax;
use crate::wording::Wording;

/// A token inside a tag.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    pub line: u32,
}

impl Word<'_> {
    pub fn is_string(&self) -> bool {
        self.text.starts_with(['\'', '"'])
    }

    /// 1 for an opening bracket and -1 for a closing one.
    pub fn depth_change(&self) -> isize {
        match self.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }
}

pub enum Piece<'a> {
    Text(&'a str),
    Newlines(usize),
    Print(Vec<Word<'a>>),
    Tag(Vec<Word<'a>>),
}

pub struct Pieces<'a> {
    tokenizer: Tokenizer<'a>,
    code: &'a str,
    syntax: &'a Syntax,
    /// The offset up to which lines are counted, and the line there.
    counted: (usize, u32),
    /// A piece that has been read and comes next.
    waiting: Option<(Piece<'a>, u32)>,
    follows_line_statement: bool,
}

impl<'a> Pieces<'a> {
    /// `plain` is `code` after [`with_plain_spaces`].
    pub fn new(code: &'a str, plain: &'a str, first_line: u32, syntax: &'a Syntax) -> Result<Self, Mistake> {
        let config = config(syntax).map_err(|error| Mistake::from_parser(1, &error))?;
        let tokenizer = Tokenizer::new(plain, "", false, config);
        Ok(Self { tokenizer, code, syntax, counted: (0, first_line), waiting: None, follows_line_statement: false })
    }

    /// The next piece and the line where it starts.
    pub fn next(&mut self) -> Result<Option<(Piece<'a>, u32)>, Mistake> {
        if self.waiting.is_some() {
            return Ok(self.waiting.take());
        }
        let (before, line_before) = self.counted;
        let (token, span) = match self.tokenizer.next_token() {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(None),
            Err(error) => return Err(self.unclosed_text(&error)),
        };
        let (start, end) = (span.start_offset as usize, span.end_offset as usize);
        let newlines = self.newlines_of_comments(before, start);
        let piece = match token {
            Token::TemplateData(_) => self.text(before, start, end),
            _ => {
                let line = self.line_at(start);
                let words = self.words(line)?;
                (if matches!(token, Token::VariableStart) { Piece::Print(words) } else { Piece::Tag(words) }, line)
            }
        };
        if newlines == 0 {
            return Ok(Some(piece));
        }
        self.waiting = Some(piece);
        Ok(Some((Piece::Newlines(newlines), line_before)))
    }

    /// The text of a token, with its edges where Jinja has them.
    fn text(&mut self, before: usize, mut start: usize, end: usize) -> (Piece<'a>, u32) {
        let is_blank = |c: char| c != '\n' && c.is_whitespace();
        if self.syntax.trim_blocks && self.follows_raw_tag(before, start) {
            start -= 1;
        }
        let mut text = self.code.get(start..end).unwrap_or_default();
        if std::mem::take(&mut self.follows_line_statement) && before == start {
            let blank_lines = text[..text.len() - text.trim_start().len()].trim_end_matches(is_blank).len();
            (start, text) = (start + blank_lines, &text[blank_lines..]);
        }
        if self.code.get(end..).is_some_and(|after| self.starts_line_comment(after)) {
            text = text.trim_end_matches(is_blank);
        }
        let line = self.line_at(start);
        self.line_at(end);
        (Piece::Text(text), line)
    }

    fn starts_line_comment(&self, text: &str) -> bool {
        self.syntax
            .line_comment_prefix
            .as_ref()
            .is_some_and(|prefix| text.trim_start_matches([' ', '\t']).starts_with(prefix))
    }

    /// Jinja keeps the newline after a line comment, and minijinja skips it.
    fn newlines_of_comments(&self, from: usize, to: usize) -> usize {
        let Some((skipped, next)) = self.code.get(from..to).zip(self.code.get(to..)) else { return 0 };
        let strips = |opening: &String| next.strip_prefix(opening).is_some_and(|rest| rest.starts_with('-'));
        let comments =
            skipped.split_inclusive('\n').take_while(|line| self.starts_line_comment(line) && line.ends_with('\n'));
        if strips(&self.syntax.block[0]) || strips(&self.syntax.variable[0]) { 0 } else { comments.count() }
    }

    /// Jinja's `trim_blocks` keeps the newline after `{% raw %}`, and minijinja's does not.
    fn follows_raw_tag(&self, from: usize, to: usize) -> bool {
        let tag = self.code.get(from..to).and_then(|skipped| skipped.strip_suffix("%}\n"));
        let opening = tag.and_then(|tag| tag.trim_end().strip_suffix("raw"));
        opening.is_some_and(|opening| opening.trim_end().trim_end_matches(['-', '+']).ends_with("{%"))
    }

    /// A comment or a raw block that runs to the end of the file is reported where it starts.
    fn unclosed_text(&mut self, error: &minijinja::Error) -> Mistake {
        let rest = self.code.get(self.counted.0..).unwrap_or_default();
        let blank = rest.len() - rest.trim_start().len();
        Mistake::from_parser(self.line_at(self.counted.0 + blank), error)
    }

    fn words(&mut self, tag_line: u32) -> Result<Vec<Word<'a>>, Mistake> {
        let mut words = Vec::new();
        loop {
            match self.tokenizer.next_token() {
                Ok(Some((Token::VariableEnd | Token::BlockEnd, span))) => {
                    self.line_at(span.end_offset as usize);
                    self.follows_line_statement = self
                        .code
                        .get(span.start_offset as usize..span.end_offset as usize)
                        .is_some_and(|end| end.trim().is_empty());
                    return Ok(words);
                }
                Ok(Some((_, span))) => {
                    let range = span.start_offset as usize..span.end_offset as usize;
                    let line = self.line_at(range.start);
                    words.push(Word { text: self.code.get(range).unwrap_or_default(), line });
                }
                Ok(None) => {
                    return Err(unbalanced(&words).unwrap_or(Mistake::new(tag_line, "this tag is never closed")));
                }
                Err(error) => {
                    let line = words.last().map_or(tag_line, |word| word.line);
                    return Err(mismatched(&words).err().unwrap_or(Mistake::from_parser(line, &error)));
                }
            }
        }
    }

    fn line_at(&mut self, offset: usize) -> u32 {
        if let Some(passed) = self.code.as_bytes().get(self.counted.0..offset) {
            self.counted = (offset, self.counted.1 + passed.iter().filter(|byte| **byte == b'\n').count() as u32);
        }
        self.counted.1
    }
}

/// Jinja takes any white space between tokens, a no-break space too, and minijinja only ASCII's. Offsets stay.
pub fn with_plain_spaces(code: &str) -> Cow<'_, str> {
    let is_unusual = |c: char| c.is_whitespace() && !c.is_ascii();
    if code.is_ascii() || !code.contains(is_unusual) {
        return code.into();
    }
    code.chars().flat_map(|c| if is_unusual(c) { repeat_n(' ', c.len_utf8()) } else { repeat_n(c, 1) }).collect()
}

/// A wrong bracket makes the tokenizer run past the end of the tag, so it is the real cause of what fails later.
pub fn unbalanced(words: &[Word]) -> Option<Mistake> {
    match mismatched(words) {
        Ok(open) => {
            open.map(|word| Mistake::new(word.line, Wording::public(format!("'{}' is never closed", word.text))))
        }
        Err(mistake) => Some(mistake),
    }
}

/// Fails at the first bracket that closes nothing, or else gives the last one left open.
fn mismatched<'a>(words: &[Word<'a>]) -> Result<Option<Word<'a>>, Mistake> {
    let mut open = Vec::new();
    for word in words.iter().filter(|word| word.depth_change() != 0) {
        if word.depth_change() > 0 {
            open.push(*word);
            continue;
        }
        let message = match open.pop() {
            Some(opening) if matches!((opening.text, word.text), ("(", ")") | ("[", "]") | ("{", "}")) => continue,
            Some(opening) => format!("unexpected '{}': '{}' is still open", word.text, opening.text),
            None => format!("unexpected '{}'", word.text),
        };
        return Err(Mistake::new(word.line, Wording::public(message)));
    }
    Ok(open.pop())
}

fn config(syntax: &Syntax) -> Result<SyntaxConfig, minijinja::Error> {
    if *syntax == Syntax::default() {
        return Ok(SyntaxConfig::default());
    }
    let mut builder = SyntaxConfig::builder();
    builder
        .trim_blocks(syntax.trim_blocks)
        .lstrip_blocks(syntax.lstrip_blocks)
        .keep_trailing_newline(syntax.keep_trailing_newline)
        .block_delimiters(syntax.block[0].clone(), syntax.block[1].clone())
        .variable_delimiters(syntax.variable[0].clone(), syntax.variable[1].clone())
        .comment_delimiters(syntax.comment[0].clone(), syntax.comment[1].clone());
    if let Some(prefix) = &syntax.line_statement_prefix {
        builder.line_statement_prefix(prefix.clone());
    }
    if let Some(prefix) = &syntax.line_comment_prefix {
        builder.line_comment_prefix(prefix.clone());
    }
    builder.build()
}
