//! From a template's text to its syntax tree.
//!
//! minijinja parses. Its grammar lacks Salt's tags and a few of Jinja's forms, so its tokens are first rewritten
//! into a source that it accepts, and its tree is then lowered to ours. Nothing outside this module uses minijinja.

pub mod ast;
mod escapes;
mod gaps;
mod lower;
mod lower_expression;
mod nesting;
mod rewrite;
mod tokens;

use minijinja::syntax::SyntaxConfig;

use crate::error::{Error, Place};
use crate::options::Syntax;
use crate::wording::Wording;

/// What is wrong with a template's syntax.
struct Mistake {
    line: u32,
    message: Wording,
    hint: Option<String>,
}

impl Mistake {
    fn new(line: u32, message: impl Into<Wording>) -> Self {
        Self { line, message: message.into(), hint: None }
    }

    fn from_parser(line: u32, error: &minijinja::Error) -> Self {
        let message = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        Self::new(line, Wording::private(message, "a tag on this line is not valid"))
    }
}

/// Parses `code`, which is `text` less the `skipped_lines` of its header.
pub fn parse(name: &str, text: &str, code: &str, skipped_lines: u32, syntax: &Syntax) -> Result<ast::Template, Error> {
    let parsed = rewrite::rewrite(code, 1 + skipped_lines, syntax).and_then(|rewritten| {
        let tree = minijinja::machinery::parse(&rewritten.source, name, SyntaxConfig::default())
            .map_err(|error| Mistake::from_parser(rewritten.original_line(error.line().unwrap_or(1)), &error))?;
        lower::lower(&tree, &rewritten)
    });
    match parsed {
        Ok((body, blocks)) => Ok(ast::Template { name: name.into(), text: text.into(), body, blocks }),
        Err(Mistake { line, message, hint }) => Err(Error {
            hint,
            ..Error::new(
                Place::new(name, text, Some(line)),
                message.framed(|message| format!("Jinja syntax error: {message}")),
            )
        }),
    }
}
