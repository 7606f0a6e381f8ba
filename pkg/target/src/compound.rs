//! `G@os:Debian and not ( web* or N@edge )`.

use std::iter::Peekable;

use zester_value::{Dict, Value};

use crate::{DELIMITER, Error, Kind, Node};

const MAX_NESTING: usize = 100;
/// Nodegroups that name each other twice double in length at each level.
const MAX_WORDS: usize = 1_000_000;
const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

pub(crate) fn words(expression: &str) -> Vec<String> {
    expression.split_whitespace().map(String::from).collect()
}

pub(crate) fn parse(words: Vec<String>, kind: Kind, nodegroups: &Dict) -> Result<Node, Error> {
    let mut expanded = Vec::new();
    expand(words, nodegroups, &mut Vec::new(), &mut expanded)?;
    let mut parser = Parser { words: expanded.into_iter().peekable(), exact_pillar: kind == Kind::CompoundPillarExact };
    let node = parser.any(0)?;
    parser.words.next().map_or(Ok(node), |word| Err(Error::Compound(format!("expected `and` or `or` before `{word}`"))))
}

impl crate::Target {
    /// The compound target with every `N@name` written out, since a minion does not know the master's nodegroups.
    pub fn expand_nodegroups(expression: &str, nodegroups: &Dict) -> Result<String, Error> {
        let mut expanded = Vec::new();
        expand(words(expression), nodegroups, &mut Vec::new(), &mut expanded)?;
        Ok(expanded.join(" "))
    }
}

fn expand(words: Vec<String>, nodegroups: &Dict, open: &mut Vec<String>, out: &mut Vec<String>) -> Result<(), Error> {
    if open.len() > MAX_NESTING {
        return Err(Error::Compound("it nests too deeply".into()));
    }
    for word in words {
        if out.len() >= MAX_WORDS {
            return Err(Error::Compound(format!("with its nodegroups it has more than {MAX_WORDS} words")));
        }
        let Some(name) = word.strip_prefix("N@") else {
            out.push(word);
            continue;
        };
        if open.iter().any(|outer| outer == name) {
            return Err(Error::NodegroupCycle(name.into()));
        }
        let definition = nodegroups.get(name).ok_or_else(|| Error::UnknownNodegroup(name.into()))?;
        open.push(name.into());
        out.push("(".into());
        expand(nodegroup_words(&definition), nodegroups, open, out)?;
        out.push(")".into());
        open.pop();
    }
    Ok(())
}

/// A nodegroup is a compound target, a bare list of ids, or a bare regular expression.
fn nodegroup_words(definition: &Value) -> Vec<String> {
    let listed = definition.to_vec().map(|items| items.iter().map(Value::to_string).collect());
    let words: Vec<String> = listed.unwrap_or_else(|| words(&definition.to_string()));
    if words.iter().any(|word| OPERATORS.contains(&word.as_str()) || word.contains('*') || prefix(word).is_some()) {
        return words;
    }
    let is_regex = words.iter().any(|word| word.contains(['(', '[', '{', '\\', '?', '}', ']', ')']));
    vec![format!("{}@{}", if is_regex { 'E' } else { 'L' }, words.join(","))]
}

/// Splits `G@pattern`, or `G|@pattern` with a delimiter of its own.
fn prefix(word: &str) -> Option<(char, &str, &str)> {
    let (head, pattern) = word.split_once('@').filter(|(_, pattern)| !pattern.is_empty())?;
    let mut letters = head.chars();
    let (letter, delimiter) = (letters.next()?, letters.as_str());
    match delimiter.chars().count() {
        0 if "GPIJLNSERTM".contains(letter) => Some((letter, DELIMITER, pattern)),
        1 if "GPIJ".contains(letter) => Some((letter, delimiter, pattern)),
        _ => None,
    }
}

struct Parser {
    words: Peekable<std::vec::IntoIter<String>>,
    exact_pillar: bool,
}

impl Parser {
    fn take(&mut self, wanted: &str) -> bool {
        self.words.next_if(|word| word == wanted).is_some()
    }

    fn any(&mut self, depth: usize) -> Result<Node, Error> {
        let mut parts = vec![self.all(depth)?];
        while self.take("or") {
            parts.push(self.all(depth)?);
        }
        Ok(Node::Any(parts))
    }

    /// `a not b` means `a and not b`.
    fn all(&mut self, depth: usize) -> Result<Node, Error> {
        let mut parts = vec![self.operand(depth)?];
        while self.take("and") || self.words.peek().is_some_and(|word| word == "not") {
            parts.push(self.operand(depth)?);
        }
        Ok(Node::All(parts))
    }

    fn operand(&mut self, depth: usize) -> Result<Node, Error> {
        let invalid = |cause: &str| Error::Compound(cause.into());
        let word = self.words.next().ok_or_else(|| invalid("it ends where a target should follow"))?;
        match word.as_str() {
            _ if depth > MAX_NESTING => Err(invalid("it nests too deeply")),
            "not" => Ok(Node::Not(self.operand(depth + 1)?.into())),
            "(" => {
                let inner = self.any(depth + 1)?;
                self.take(")")
                    .then_some(inner)
                    .ok_or_else(|| invalid("`(` is not closed; put spaces around parentheses"))
            }
            "and" | "or" | ")" => Err(invalid(&format!("expected a target before `{word}`"))),
            _ => self.leaf(&word),
        }
    }

    fn leaf(&self, word: &str) -> Result<Node, Error> {
        let Some((letter, delimiter, pattern)) = prefix(word) else { return Ok(Node::Glob(word.into())) };
        let kind = match Kind::from_letter(letter).ok_or_else(|| Error::Unsupported(format!("{letter}@")))? {
            Kind::Pillar | Kind::PillarPcre if self.exact_pillar => Kind::PillarExact,
            kind => kind,
        };
        Node::parse(pattern, kind, &Dict::new(), delimiter)
    }
}
