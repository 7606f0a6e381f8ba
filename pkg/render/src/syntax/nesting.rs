//! Checks that the parser does not make: which block is left open, and chains long enough to exhaust its stack.

use super::Mistake;
use super::tokens::Word;
use crate::error::did_you_mean;
use crate::limits::MAX_CHAIN;
use crate::wording::{Wording, words};

/// Each tag that opens a block, and the tag that closes it.
const BLOCKS: [(&str, &str); 13] = [
    ("if", "endif"),
    ("for", "endfor"),
    ("macro", "endmacro"),
    ("call", "endcall"),
    ("filter", "endfilter"),
    ("with", "endwith"),
    ("block", "endblock"),
    ("autoescape", "endautoescape"),
    ("set", "endset"),
    ("profile", "endprofile"),
    ("load_yaml", "endload"),
    ("load_json", "endload"),
    ("load_text", "endload"),
];

const SINGLE_TAGS: [&str; 13] = [
    "elif",
    "else",
    "do",
    "print",
    "break",
    "continue",
    "include",
    "import",
    "from",
    "extends",
    "import_yaml",
    "import_json",
    "import_text",
];

struct Open {
    tag: &'static str,
    end: &'static str,
    line: u32,
    branches: usize,
}

#[derive(Default)]
pub struct OpenBlocks {
    open: Vec<Open>,
    branches: usize,
}

impl OpenBlocks {
    pub fn see(&mut self, keyword: Word) -> Result<(), Mistake> {
        let Word { text, line } = keyword;
        if let Some(&(tag, end)) = BLOCKS.iter().find(|(tag, _)| *tag == text) {
            self.open.push(Open { tag, end, line, branches: 0 });
            return Ok(());
        }
        let is_end = BLOCKS.iter().any(|(_, end)| *end == text);
        match self.open.last_mut() {
            Some(open) if open.end == text => {
                self.branches -= open.branches;
                self.open.pop();
            }
            Some(open @ Open { tag: "if", .. }) if text == "elif" => {
                open.branches += 1;
                self.branches += 1;
            }
            Some(Open { tag: "if" | "for", .. }) if text == "else" => {}
            Some(Open { tag, end, line: opened, .. }) if is_end || matches!(text, "elif" | "else") => {
                let message = format!("unexpected '{text}': the '{tag}' on line {opened} needs its '{end}' first");
                return Err(Mistake::new(line, Wording::public(message)));
            }
            None if is_end || matches!(text, "elif" | "else") => {
                return Err(Mistake::new(line, Wording::public(format!("unexpected '{text}': no block is open"))));
            }
            _ if SINGLE_TAGS.contains(&text) => {}
            _ => {
                let known = BLOCKS.iter().flat_map(|(tag, end)| [*tag, *end]).chain(SINGLE_TAGS);
                return Err(Mistake { line, message: words!("unknown tag '{text}'"), hint: did_you_mean(text, known) });
            }
        }
        if self.branches > MAX_CHAIN {
            return Err(Mistake::new(line, words!("more than {} 'elif' branches", MAX_CHAIN)));
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<(), Mistake> {
        self.open.last().map_or(Ok(()), |Open { tag, end, line, .. }| {
            Err(Mistake::new(*line, Wording::public(format!("this '{tag}' is never closed by '{end}'"))))
        })
    }
}

/// Bounds the depth of the tree that `words` can parse to.
pub fn check_chain(words: &[Word]) -> Result<(), Mistake> {
    if words.len() <= MAX_CHAIN {
        return Ok(());
    }
    /// Within one pair of brackets: the operators and the deepest bracket of this item, and the deepest earlier item.
    #[derive(Default)]
    struct Level {
        operators: usize,
        inner: usize,
        earlier: usize,
    }
    let depth = |level: &Level| level.earlier.max(level.operators + level.inner);
    let (mut outer, mut level) = (Vec::new(), Level::default());
    for word in words {
        match word.text {
            "(" | "[" | "{" => outer.push(std::mem::take(&mut level)),
            ")" | "]" | "}" => {
                let closed = depth(&level);
                level = outer.pop().unwrap_or_default();
                level.operators += 1;
                level.inner = level.inner.max(closed);
            }
            "," => level = Level { earlier: depth(&level), ..Level::default() },
            "not" | "and" | "or" | "if" | "is" => level.operators += 1,
            text if text.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '\'' | '"')) => {}
            _ => level.operators += 1,
        }
        if depth(&level).max(outer.len()) > MAX_CHAIN {
            return Err(Mistake::new(word.line, words!("an expression chains more than {} operations", MAX_CHAIN)));
        }
    }
    Ok(())
}
