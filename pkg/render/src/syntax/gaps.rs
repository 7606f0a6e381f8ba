//! Expressions that Jinja parses and minijinja does not, respelt so that it does.

use super::tokens::Word;

/// Appended to the names that minijinja reserves and Jinja does not.
pub const DISGUISE: &str = "__reserved";
/// A filter that stands for calling its input.
pub const CALL: &str = "call__reserved";

#[derive(PartialEq)]
enum Bracket {
    FilterArguments,
    /// With the place in the output where its contents start, and whether they hold a comma.
    Subscript(usize, bool),
    Other,
}

/// Respells `+a`, `a[1, 2]`, `a | attr('b')()` and `a is odd + 1`.
pub fn close<'a>(words: &[Word<'a>]) -> Vec<Word<'a>> {
    let (mut out, mut open) = (Vec::with_capacity(words.len()), Vec::new());
    for (index, &word) in words.iter().enumerate() {
        let before = |count| index.checked_sub(count).map_or("(", |at: usize| words[at].text);
        let added = |text| Word { text, ..word };
        let follows_operand = before(2) == "." || !expects_operand(before(1));
        let follows_test = follows_operand && (before(2) == "is" || [before(3), before(2)] == ["is", "not"]);
        match word.text {
            "+" if !follows_operand => out.push(added("- -")),
            "+" | "-" if follows_test => out.extend([added("()"), word]),
            "[" if follows_operand && !follows_test => {
                out.extend([word, added("")]);
                open.push(Bracket::Subscript(out.len() - 1, false));
            }
            "(" | "[" | "{" => {
                open.push(if before(2) == "|" { Bracket::FilterArguments } else { Bracket::Other });
                out.push(word);
            }
            "," if let Some(Bracket::Subscript(_, has_comma)) = open.last_mut() => {
                *has_comma = true;
                out.push(word);
            }
            ")" | "]" | "}" => match open.pop() {
                Some(Bracket::Subscript(start, true)) => {
                    out[start].text = "(";
                    out.extend([added(")"), word]);
                }
                Some(Bracket::FilterArguments) if words.get(index + 1).is_some_and(|next| next.text == "(") => {
                    out.extend([word, added("|"), added(CALL)]);
                }
                _ => out.push(word),
            },
            _ => out.push(word),
        }
    }
    out
}

fn expects_operand(previous: &str) -> bool {
    matches!(previous, "and" | "or" | "not" | "in" | "if" | "else")
        || previous.starts_with(|c: char| "([{,:=<>!+-*/%~".contains(c))
}
