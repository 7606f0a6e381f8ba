//! Rewrites Python's regular expression syntax where the engine reads the same text differently.

use std::iter::Peekable;
use std::str::Chars;

use crate::Flags;

pub(crate) type Letters<'a> = Peekable<Chars<'a>>;

pub(crate) fn translate(pattern: &str, flags: Flags) -> Result<String, String> {
    let mut out = String::new();
    for (on, flag) in [(flags.ignore_case, "(?i)"), (flags.dot_all, "(?s)")] {
        out.push_str(if on { flag } else { "" });
    }
    Translator { letters: pattern.chars().peekable(), out, flags, enclosing: Vec::new() }.run()
}

/// The character that `\` and `letter` stand for, in patterns and in replacement text alike.
pub(crate) fn control(letter: char) -> Option<char> {
    "afnrtv".find(letter).map(|at| char::from(b"\x07\x0c\n\r\t\x0b"[at]))
}

/// Reads `\0`, `\012` or `\101` after its first digit. One or two other digits name a group instead.
pub(crate) fn octal(first: char, letters: &mut Letters, always: bool) -> Option<char> {
    let more: Vec<u32> = letters.clone().take(2).map_while(|letter| letter.to_digit(8)).collect();
    let start = first.to_digit(8).filter(|digit| always || *digit == 0 || more.len() == 2)?;
    letters.take(more.len()).for_each(drop);
    char::from_u32(more.iter().fold(start, |code, digit| code * 8 + digit))
}

struct Translator<'a> {
    letters: Letters<'a>,
    out: String,
    flags: Flags,
    /// The flags to go back to as each open group closes.
    enclosing: Vec<Flags>,
}

impl Translator<'_> {
    fn run(mut self) -> Result<String, String> {
        while let Some(letter) = self.letters.next() {
            match letter {
                '\\' => self.escape(false)?,
                '[' => self.set()?,
                '(' => self.open_group(),
                '{' => self.repetition(),
                ')' => {
                    self.flags = self.enclosing.pop().ok_or("unbalanced parenthesis")?;
                    self.out.push(')');
                }
                '^' if self.flags.multiline => self.out.push_str("(?m:^)"),
                '$' if self.flags.multiline => self.out.push_str("(?m:$)"),
                '$' => self.out.push_str(r"(?=\n?\z)"),
                '#' if self.flags.verbose => self.skip_past('\n'),
                _ if self.flags.verbose && letter.is_ascii_whitespace() => {}
                _ => self.out.push(letter),
            }
        }
        Ok(self.out)
    }

    fn skip_past(&mut self, end: char) {
        self.letters.find(|letter| *letter == end);
    }

    fn literal(&mut self, letter: char) {
        self.out.push_str(&format!(r"\x{{{:x}}}", u32::from(letter)));
    }

    fn escape(&mut self, in_set: bool) -> Result<(), String> {
        let letter = self.letters.next().ok_or("bad escape (end of pattern)")?;
        if let Some(code) = control(letter).or_else(|| octal(letter, &mut self.letters, in_set)) {
            self.literal(code);
            return Ok(());
        }
        match letter {
            'b' if in_set => self.literal('\x08'),
            'Z' if !in_set => self.out.push_str(r"\z"),
            'd' | 'D' | 's' | 'S' | 'w' | 'W' if self.flags.ascii => self.ascii_class(letter),
            'd' | 'D' | 's' | 'S' | 'w' | 'W' | 'x' | 'u' | 'U' => self.out.extend(['\\', letter]),
            'A' | 'b' | 'B' | '1'..='9' if !in_set => self.out.extend(['\\', letter]),
            _ if letter.is_ascii_alphanumeric() => return Err(format!("bad escape \\{letter}")),
            _ => self.literal(letter),
        }
        Ok(())
    }

    fn ascii_class(&mut self, letter: char) {
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9",
            's' => r"\x09-\x0d\x20",
            _ => "0-9A-Za-z_",
        };
        self.out.extend([if letter.is_ascii_uppercase() { "[^" } else { "[" }, members, "]"]);
    }

    /// Python has no nested sets, POSIX classes or set operators: their punctuation is literal.
    fn set(&mut self) -> Result<(), String> {
        self.out.push('[');
        self.out.extend(self.letters.next_if_eq(&'^'));
        loop {
            self.set_member()?;
            let mut ahead = self.letters.clone();
            if ahead.next() == Some('-') && ahead.next() != Some(']') {
                self.out.extend(self.letters.next());
                self.set_member()?;
            }
            if let Some(close) = self.letters.next_if_eq(&']') {
                self.out.push(close);
                return Ok(());
            }
        }
    }

    fn set_member(&mut self) -> Result<(), String> {
        match self.letters.next().ok_or("unterminated character set")? {
            '\\' => self.escape(true)?,
            letter if letter.is_alphanumeric() => self.out.push(letter),
            letter => self.literal(letter),
        }
        Ok(())
    }

    /// A brace is literal unless it opens `{m}`, `{m,}`, `{,n}` or `{m,n}`.
    fn repetition(&mut self) {
        let mut ahead = self.letters.clone();
        let bounds: String = std::iter::from_fn(|| ahead.next_if(|c| c.is_ascii_digit() || *c == ',')).collect();
        if ahead.next() != Some('}') || bounds.is_empty() || bounds.matches(',').count() > 1 {
            return self.literal('{');
        }
        self.letters = ahead;
        self.out.extend([if bounds.starts_with(',') { "{0" } else { "{" }, &bounds, "}"]);
    }

    fn open_group(&mut self) {
        let mut ahead = self.letters.clone();
        let is_extension = ahead.next() == Some('?');
        if is_extension && ahead.peek() == Some(&'#') {
            return self.skip_past(')');
        }
        let names: String = std::iter::from_fn(|| ahead.next_if(|c| "aiLmsux-".contains(*c))).collect();
        match ahead.next() {
            Some(end @ (':' | ')')) if is_extension && !names.is_empty() => {
                self.letters = ahead;
                self.inline_flags(&names, end);
            }
            _ => {
                self.enclosing.push(self.flags);
                self.out.push('(');
            }
        }
    }

    /// `(?im)` or `(?x-i:`. The engine is told of `i` and `s`; the others change the translation.
    fn inline_flags(&mut self, names: &str, end: char) {
        if end == ':' {
            self.enclosing.push(self.flags);
        }
        let (on, off) = names.split_once('-').unwrap_or((names, ""));
        for (letters, value) in [(on, true), (off, false)] {
            letters.chars().for_each(|letter| self.flags.set(letter, value));
        }
        let pick = |wanted| {
            let current = [(self.flags.ignore_case, 'i'), (self.flags.dot_all, 's')];
            current.into_iter().filter(|(on, _)| *on == wanted).map(|(_, letter)| letter).collect::<String>()
        };
        let (on, off) = (pick(true), pick(false));
        self.out.push_str(&format!("(?{on}{}{off}{end}", if off.is_empty() { "" } else { "-" }));
    }
}
