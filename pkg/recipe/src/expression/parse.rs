use std::cmp::Ordering::{self, Equal, Greater, Less};

use zester_value::Value;

use super::{Expression, Reference};

const MAX_DEPTH: usize = 64;
const FACTS: [&str; 5] = ["hostname", "os.name", "os.version", "os.family", "arch"];
const RESULT_FIELDS: [&str; 6] = ["executed", "exit_code", "stdout", "stderr", "stdout_complete", "stderr_complete"];
const ORDERS: [(&str, &[Ordering]); 4] =
    [("<=", &[Less, Equal]), (">=", &[Greater, Equal]), ("<", &[Less]), (">", &[Greater])];

type Parsed = Result<Expression, String>;

impl Expression {
    pub fn parse(text: &str) -> Parsed {
        match Self::parse_start(text)? {
            (expression, "") => Ok(expression),
            _ => Err("the expression goes on where it should end; there are no functions, filters, arithmetic or chained comparisons".into()),
        }
    }

    /// The expression at the start of `text`, and what follows it.
    pub(super) fn parse_start(text: &str) -> Result<(Self, &str), String> {
        let mut parser = Parser { rest: text };
        Ok((parser.chain(true, 0)?, parser.rest.trim_start()))
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn chain(&mut self, is_or: bool, depth: usize) -> Parsed {
        let mut operands = Vec::new();
        while operands.is_empty() || self.takes(if is_or { "||" } else { "&&" }) {
            operands.push(if is_or { self.chain(false, depth)? } else { self.negation(depth)? });
        }
        Ok(if operands.len() == 1 { operands.remove(0) } else { Expression::Chain(is_or, operands) })
    }

    fn negation(&mut self, depth: usize) -> Parsed {
        if depth > MAX_DEPTH {
            return Err(format!("the expression nests more than {MAX_DEPTH} deep"));
        }
        if self.takes("!") {
            return Ok(Expression::Not(self.negation(depth + 1)?.into()));
        }
        let left = self.operand(depth)?;
        if let Some((_, is_equal)) = [("==", true), ("!=", false)].into_iter().find(|(token, _)| self.takes(token)) {
            return Ok(Expression::Equality { is_equal, operands: [left, self.operand(depth)?].into() });
        }
        match ORDERS.into_iter().find(|(token, _)| self.takes(token)) {
            Some((_, accepted)) => Ok(Expression::Order { accepted, operands: [left, self.operand(depth)?].into() }),
            None => Ok(left),
        }
    }

    fn operand(&mut self, depth: usize) -> Parsed {
        if self.takes("(") {
            let inner = self.chain(true, depth + 1)?;
            return if self.takes(")") { Ok(inner) } else { Err("a ')' is missing".into()) };
        }
        if let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.takes(quote)) {
            return self.string(quote);
        }
        let text = self.rest.trim_start();
        let (word, rest) =
            text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').unwrap_or(text.len()));
        self.rest = rest;
        Ok(Expression::Literal(match word {
            "" => return Err("a value is missing in the expression".into()),
            "true" | "false" => (word == "true").into(),
            "null" => Value::None,
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
                let float = || {
                    word.parse::<f64>().ok().filter(|number| word.contains('.') && number.is_finite()).map(Value::from)
                };
                word.parse::<i64>()
                    .ok()
                    .map(Value::from)
                    .or_else(float)
                    .ok_or("a number in the expression is not valid")?
            }
            _ => return reference(word).map(Expression::Reference),
        }))
    }

    fn string(&mut self, quote: &str) -> Parsed {
        let (mut text, mut chars) = (String::new(), self.rest.chars());
        loop {
            match chars.next().ok_or("a string in the expression is not closed")? {
                c if quote.starts_with(c) => break,
                '\\' => match chars.next() {
                    Some('n') => text.push('\n'),
                    Some('t') => text.push('\t'),
                    Some('r') => text.push('\r'),
                    Some(c @ ('\\' | '"' | '\'')) => text.push(c),
                    other => text.extend(['\\'].into_iter().chain(other)),
                },
                c => text.push(c),
            }
        }
        self.rest = chars.as_str();
        Ok(Expression::Literal(text.into()))
    }
}

fn reference(word: &str) -> Result<Reference, String> {
    Ok(match word.split('.').collect::<Vec<_>>()[..] {
        ["item"] => Reference::Item,
        ["vars", name] => Reference::Var(name.into()),
        ["template", name] => Reference::Template(name.into()),
        ["result", field] if RESULT_FIELDS.contains(&field) => Reference::Result(field.into()),
        ["registers", name, field] if RESULT_FIELDS.contains(&field) || ["changed", "execution"].contains(&field) => {
            Reference::Register { name: name.into(), field: field.into() }
        }
        ["facts", ref path @ ..] if FACTS.contains(&path.join(".").as_str()) => Reference::Fact(path.join(".")),
        _ => {
            let facts = FACTS.join(", facts.");
            return Err(format!(
                "'{word}' is not one of vars.NAME, item, registers.NAME.FIELD, result.FIELD, template.NAME, facts.{facts}"
            ));
        }
    })
}
