use zester_value::{Dict, Value};

use super::{Evaluated, Expression, Reference, Scope};

/// A fault, and its byte offset in the text.
pub type Fault = (usize, String);

#[derive(Clone, Debug)]
enum Piece {
    Literal(String),
    Token(Expression),
}

#[derive(Clone, Debug)]
pub struct Text(Vec<Piece>);

impl Text {
    /// In a template, a complete `{% %}` or `{# #}` is refused: it would be copied out, and not obeyed.
    pub fn parse(text: &str, is_template: bool) -> Result<Self, Fault> {
        let (mut pieces, mut rest) = (Vec::new(), text);
        let mut opened: [Option<usize>; 2] = [None; 2];
        loop {
            let (literal, token) =
                rest.split_once("{{").map_or((rest, None), |(literal, token)| (literal, Some(token)));
            let offset = text.len() - rest.len();
            if is_template && let Some(at) = closed_tag(literal, offset, &mut opened) {
                return Err((
                    at,
                    "templates have no conditions, loops or comments; write {{ \"{%\" }} for the characters".into(),
                ));
            }
            let escaped = literal.strip_suffix('\\').filter(|_| token.is_some());
            pieces.push(Piece::Literal(escaped.map_or_else(|| literal.to_owned(), |before| format!("{before}{{{{"))));
            rest = match token {
                None => break,
                Some(token) if escaped.is_some() => token,
                Some(token) => {
                    let at = offset + literal.len();
                    let (expression, after) = Expression::parse_start(token).map_err(|cause| (at, cause))?;
                    pieces.push(Piece::Token(expression));
                    after.strip_prefix("}}").ok_or((
                        at,
                        "a {{ is not closed after its expression; there are no functions, filters or indexes".into(),
                    ))?
                }
            };
        }
        pieces.retain(|piece| !matches!(piece, Piece::Literal(text) if text.is_empty()));
        Ok(Self(pieces))
    }

    pub fn references(&self) -> Vec<&Reference> {
        self.0
            .iter()
            .flat_map(|piece| if let Piece::Token(token) = piece { token.references() } else { Vec::new() })
            .collect()
    }

    /// Always a string.
    pub fn render(&self, scope: Scope) -> Evaluated {
        let piece = |piece: &Piece| match piece {
            Piece::Literal(text) => Ok(Some(text.clone())),
            Piece::Token(token) => token.evaluate(scope)?.map(printed).transpose(),
        };
        let pieces = self.0.iter().map(piece).collect::<Result<Vec<_>, _>>()?;
        Ok(pieces.into_iter().collect::<Option<String>>().map(Into::into))
    }
}

/// Where the tag starts that `literal` completes. `opened` carries the starts of `{%` and `{#` from piece to piece.
fn closed_tag(literal: &str, offset: usize, opened: &mut [Option<usize>; 2]) -> Option<usize> {
    [("{%", "%}"), ("{#", "#}")].into_iter().zip(opened).find_map(|((opener, closer), opened)| {
        // `${#list}` is shell.
        let is_shell = |at: &usize| opener == "{#" && literal[..*at].ends_with('$');
        let mut from = 0;
        if opened.is_none() {
            let at = literal.match_indices(opener).map(|(at, _)| at).find(|at| !is_shell(at))?;
            (*opened, from) = (Some(offset + at), at + opener.len());
        }
        opened.filter(|_| literal[from..].contains(closer))
    })
}

fn printed(value: Value) -> Result<String, String> {
    match value {
        Value::None => Ok("null".into()),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::List(_) | Value::Dict(_) => Err(format!("{} cannot be part of a string", value.kind())),
        _ => Ok(value.to_string()),
    }
}

/// A value whose strings may hold tokens.
#[derive(Clone, Debug)]
pub enum Interpolated {
    Fixed(Value),
    /// If it is exactly one token, it keeps the type of that token's value.
    Text(Text),
    Template(Text),
    List(Vec<Interpolated>),
    Map(Vec<(Value, Interpolated)>),
}

impl Interpolated {
    pub fn parse(value: &Value) -> Result<Self, String> {
        Ok(match value {
            Value::Str(text) if text.contains("{{") => {
                Self::Text(Text::parse(text, false).map_err(|(_, cause)| cause)?)
            }
            Value::List(items) => Self::List(items.iter().map(|item| Self::parse(&item)).collect::<Result<_, _>>()?),
            Value::Dict(map) => {
                Self::Map(map.iter().map(|(key, item)| Ok((key, Self::parse(&item)?))).collect::<Result<_, String>>()?)
            }
            _ => Self::Fixed(value.clone()),
        })
    }

    pub fn references(&self) -> Vec<&Reference> {
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Text(text) | Self::Template(text) => text.references(),
            Self::List(items) => items.iter().flat_map(Self::references).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(_, item)| item.references()).collect(),
        }
    }

    pub fn evaluate(&self, scope: Scope) -> Evaluated {
        match self {
            Self::Fixed(value) => Ok(Some(value.clone())),
            Self::Text(Text(pieces)) if let [Piece::Token(only)] = &pieces[..] => only.evaluate(scope),
            Self::Text(text) | Self::Template(text) => text.render(scope),
            Self::List(items) => items.iter().map(|item| item.evaluate(scope)).collect(),
            Self::Map(entries) => {
                let entries =
                    entries.iter().map(|(key, item)| Ok(item.evaluate(scope)?.map(|item| (key.clone(), item))));
                Ok(entries.collect::<Result<Option<Dict>, String>>()?.map(Into::into))
            }
        }
    }
}
