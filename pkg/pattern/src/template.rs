//! Python's replacement text: `\1`, `\g<name>`, `\n`.

use crate::syntax::{Letters, control, octal};
use crate::{Error, Match, Regex};

enum Piece {
    Letter(char),
    Group(usize),
}

pub(crate) struct Template(Vec<Piece>);

impl Template {
    pub(crate) fn parse(text: &str, regex: &Regex) -> Result<Self, Error> {
        let (mut letters, mut pieces) = (text.chars().peekable(), Vec::new());
        while let Some(letter) = letters.next() {
            if letter != '\\' {
                pieces.push(Piece::Letter(letter));
                continue;
            }
            let letter = letters.next().ok_or_else(|| Error::Template("bad escape (end of pattern)".into()))?;
            match control(letter).or_else(|| octal(letter, &mut letters, false)) {
                Some(code) => pieces.push(Piece::Letter(code)),
                None if letter == '\\' => pieces.push(Piece::Letter(letter)),
                None if letter.is_ascii_alphanumeric() => pieces.push(group(letter, &mut letters, regex)?),
                None => pieces.extend([Piece::Letter('\\'), Piece::Letter(letter)]),
            }
        }
        Ok(Self(pieces))
    }

    pub(crate) fn expand(&self, found: &Match) -> String {
        let mut out = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Letter(letter) => out.push(*letter),
                Piece::Group(index) => out.push_str(found.group(*index).unwrap_or("")),
            }
        }
        out
    }
}

fn group(first: char, letters: &mut Letters, regex: &Regex) -> Result<Piece, Error> {
    let name: String = match first {
        '1'..='9' => std::iter::once(first).chain(letters.next_if(char::is_ascii_digit)).collect(),
        'g' if letters.next() == Some('<') && letters.clone().any(|letter| letter == '>') => {
            letters.take_while(|letter| *letter != '>').collect()
        }
        _ => return Err(Error::Template(format!("bad escape \\{first}"))),
    };
    let index = name.parse().ok().or_else(|| regex.group_index(&name)).filter(|index| *index <= regex.group_count());
    index.map(Piece::Group).ok_or_else(|| Error::Template(format!("invalid group reference {name}")))
}
