//! Rewrites a template, token by token, into one that minijinja's parser accepts.
//!
//! Text and string literals become indexes into a table, so the parser never sees an escape or a delimiter in them.
//! What its tree has no room for is kept as a [`Note`] on the tag.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use super::Mistake;
use super::ast::Format;
use super::escapes::unescape;
use super::gaps::{self, DISGUISE};
use super::nesting::{OpenBlocks, check_chain};
use super::tokens::{Piece, Pieces, Word, unbalanced, with_plain_spaces};
use crate::options::Syntax;
use crate::wording::{Wording, words};

#[derive(Clone, Copy, Default)]
pub struct Note {
    /// A `set` that stands for `do`.
    pub discards: bool,
    /// An import or a `set` block that stands for one of Salt's tags.
    pub format: Option<Format>,
    pub with_context: Option<bool>,
    pub scoped: bool,
    pub required: bool,
}

#[derive(Default)]
pub struct Rewritten {
    pub source: String,
    /// Each text and string literal, with its line.
    strings: Vec<(Arc<str>, u32)>,
    /// The offset of each line of `source`, and the template's line that it stands for.
    lines: Vec<(u32, u32)>,
    /// By the offset of the tag's keyword.
    notes: Vec<(u32, Note)>,
}

impl Rewritten {
    pub fn line_at(&self, offset: u32) -> u32 {
        let after = self.lines.partition_point(|(start, _)| *start <= offset);
        self.lines.get(after.saturating_sub(1)).map_or(1, |(_, line)| *line)
    }

    /// The template's line for a line of `source`, whose first is empty.
    pub fn original_line(&self, line: usize) -> u32 {
        self.lines.get(line.saturating_sub(2)).map_or(1, |(_, line)| *line)
    }

    pub fn note_at(&self, offset: u32) -> Note {
        let found = self.notes.binary_search_by_key(&offset, |(start, _)| *start);
        found.map(|index| self.notes[index].1).unwrap_or_default()
    }

    pub fn string(&self, index: &str) -> Option<&(Arc<str>, u32)> {
        self.strings.get(index.trim().parse::<usize>().ok()?)
    }
}

pub fn rewrite(code: &str, first_line: u32, syntax: &Syntax) -> Result<Rewritten, Mistake> {
    let code = with_newlines(code);
    let plain = with_plain_spaces(&code);
    let mut pieces = Pieces::new(&code, &plain, first_line, syntax)?;
    let mut writer =
        Writer { out: Rewritten::default(), blocks: OpenBlocks::default(), newline: &syntax.newline_sequence };
    while let Some((piece, line)) = pieces.next()? {
        writer.mark(line);
        match piece {
            Piece::Text(text) => writer.constant(writer.converted(text).into(), line, "", ";"),
            Piece::Newlines(count) => writer.constant(writer.newline.repeat(count).into(), line, "", ";"),
            Piece::Print(words) => writer.print(checked(&words)?, line)?,
            Piece::Tag(words) => writer.tag(checked(&words)?, line)?,
        }
    }
    writer.blocks.finish()?;
    Ok(writer.out)
}

/// Jinja reads every kind of line ending as `\n`.
fn with_newlines(code: &str) -> Cow<'_, str> {
    if code.contains('\r') { code.replace("\r\n", "\n").replace('\r', "\n").into() } else { code.into() }
}

fn checked<'w, 'a>(words: &'w [Word<'a>]) -> Result<&'w [Word<'a>], Mistake> {
    check_chain(words)?;
    unbalanced(words).map_or(Ok(words), Err)
}

/// Splits before the first of `wanted` that is outside all brackets and is not an attribute.
fn split_at<'w, 'a>(words: &'w [Word<'a>], wanted: &[&str]) -> (&'w [Word<'a>], &'w [Word<'a>]) {
    let (mut depth, mut previous) = (0, "");
    let found = words.iter().position(|word| {
        depth += word.depth_change();
        let is_attribute = matches!(std::mem::replace(&mut previous, word.text), "." | "is");
        depth == 0 && !is_attribute && wanted.contains(&word.text)
    });
    words.split_at(found.unwrap_or(words.len()))
}

fn format_named(keyword: &str) -> Option<Format> {
    match keyword.split_once('_')?.1 {
        "yaml" => Some(Format::Yaml),
        "json" => Some(Format::Json),
        _ => Some(Format::Text),
    }
}

struct Writer<'a> {
    out: Rewritten,
    blocks: OpenBlocks,
    newline: &'a str,
}

impl Writer<'_> {
    fn mark(&mut self, line: u32) {
        if self.out.lines.last().is_none_or(|(_, last)| *last != line) {
            self.out.source.push('\n');
            self.out.lines.push((self.out.source.len() as u32, line));
        }
    }

    fn put(&mut self, text: &str) {
        self.out.source.push_str(text);
        self.out.source.push(' ');
    }

    fn converted<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.newline == "\n" { text.into() } else { text.replace('\n', self.newline).into() }
    }

    fn constant(&mut self, text: Arc<str>, line: u32, before: &str, after: &str) {
        let _ = write!(self.out.source, "{before}{}{after}", self.out.strings.len());
        self.out.strings.push((text, line));
    }

    fn print(&mut self, words: &[Word], line: u32) -> Result<(), Mistake> {
        self.put("{{");
        self.expression(words, line)?;
        self.out.source.push_str("}}");
        Ok(())
    }

    fn keyword(&mut self, keyword: &str, note: Note) {
        self.put("{%");
        self.out.notes.push((self.out.source.len() as u32, note));
        self.put(keyword);
    }

    fn tag(&mut self, words: &[Word], line: u32) -> Result<(), Mistake> {
        let Some((&keyword, mut rest)) = words.split_first() else { return Err(Mistake::new(line, "an empty tag")) };
        if keyword.text != "set" || split_at(rest, &["="]).1.is_empty() {
            self.blocks.see(keyword)?;
        }
        if let [before @ .., Word { text: ":", .. }] = rest {
            rest = before;
        }
        if keyword.text == "print" {
            return self.print(rest, line);
        }
        self.statement(keyword.text, rest, line)?;
        self.out.source.push_str("%}");
        Ok(())
    }

    fn statement(&mut self, keyword: &str, rest: &[Word], line: u32) -> Result<(), Mistake> {
        let plain = Note::default();
        let after_as = || match rest {
            [Word { text: "as", .. }, after @ ..] => Ok(after),
            _ => Err(Mistake::new(line, Wording::public(format!("expected 'as' after '{keyword}'")))),
        };
        let (keyword, note, rest) = match keyword {
            "if" | "elif" => {
                self.keyword(keyword, plain);
                return self.expression(rest, line);
            }
            "do" => {
                self.keyword("set _ =", Note { discards: true, ..plain });
                return self.expression(rest, line);
            }
            "for" => return self.for_loop(rest, line),
            "include" | "import" | "from" => return self.import(keyword, None, rest),
            "import_yaml" | "import_json" | "import_text" => return self.import("import", format_named(keyword), rest),
            "load_yaml" | "load_json" | "load_text" => {
                ("set", Note { format: format_named(keyword), ..plain }, after_as()?)
            }
            "endload" => ("endset", plain, rest),
            "profile" => ("if true or", plain, after_as()?),
            "endprofile" => ("endif", plain, rest),
            "block" => {
                let (name, modifiers) = split_at(rest, &["scoped", "required"]);
                let has = |wanted| modifiers.iter().any(|word| word.text == wanted);
                (keyword, Note { scoped: has("scoped"), required: has("required"), ..plain }, name)
            }
            _ => (keyword, plain, rest),
        };
        self.keyword(keyword, note);
        self.words(rest)
    }

    fn for_loop(&mut self, words: &[Word], line: u32) -> Result<(), Mistake> {
        let (target, [_, after @ ..]) = split_at(words, &["in"]) else {
            return Err(Mistake::new(line, "expected 'in' in this 'for'"));
        };
        let (items, clauses) = split_at(after, &["if", "recursive"]);
        self.keyword("for", Note::default());
        self.words(target)?;
        self.put("in");
        self.expression(items, line)?;
        self.words(clauses)
    }

    fn import(&mut self, keyword: &str, format: Option<Format>, words: &[Word]) -> Result<(), Mistake> {
        let with_context = words.windows(2).find_map(|pair| match (pair[0].text, pair[1].text) {
            ("with", "context") => Some(true),
            ("without", "context") => Some(false),
            _ => None,
        });
        self.keyword(keyword, Note { format, with_context, ..Note::default() });
        self.words(words)
    }

    /// In parentheses the parser takes every form, a bare tuple among them.
    fn expression(&mut self, words: &[Word], line: u32) -> Result<(), Mistake> {
        if words.is_empty() {
            return Err(Mistake::new(line, "expected an expression"));
        }
        self.put("(");
        self.words(words)?;
        self.put(")");
        Ok(())
    }

    fn words(&mut self, words: &[Word]) -> Result<(), Mistake> {
        for run in gaps::close(words).chunk_by(|left, right| left.is_string() && right.is_string()) {
            let Word { text, line } = run[0];
            self.mark(line);
            match text {
                _ if run[0].is_string() => self.string(run)?,
                "self" | "loop" => self.put(&format!("{text}{DISGUISE}")),
                _ if has_leading_zero(text) => {
                    return Err(Mistake::new(line, words!("a number cannot start with 0: write '{text}' in quotes")));
                }
                _ => self.put(text),
            }
        }
        Ok(())
    }

    /// Neighbouring literals are one string.
    fn string(&mut self, literals: &[Word]) -> Result<(), Mistake> {
        let mut text = String::new();
        for literal in literals {
            let inside = literal.text.get(1..literal.text.len() - 1).unwrap_or_default();
            text += &unescape(&self.converted(inside)).map_err(|problem| {
                Mistake::new(literal.line, Wording::private(problem, "a string has an escape that is not valid"))
            })?;
        }
        self.constant(text.into(), literals[0].line, "'", "' ");
        Ok(())
    }
}

fn has_leading_zero(word: &str) -> bool {
    word.starts_with('0') && word.bytes().all(|byte| byte.is_ascii_digit()) && word.bytes().any(|byte| byte != b'0')
}
