//! Python's `fnmatch`: `*`, `?`, `[seq]` and `[!seq]`. A slash is an ordinary character and nothing escapes.

/// Whether `pattern` can match anything other than itself.
pub fn has_wildcard(pattern: &str) -> bool {
    pattern.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'['))
}

/// What every match starts with, and what it ends with.
pub fn literal_ends(pattern: &str) -> (&str, &str) {
    let (prefix, suffix) = (pattern.split(['*', '?', '[']).next(), pattern.rsplit(['*', '?', ']']).next());
    (prefix.unwrap_or_default(), suffix.unwrap_or_default())
}

pub fn matches(mut pattern: &str, mut text: &str) -> bool {
    // Only the latest star ever needs to take more text, which keeps the time polynomial.
    let mut after_star = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            after_star = Some((pattern, text));
            continue;
        }
        let Some((letter, remaining)) = split_first(text) else { return pattern.is_empty() };
        if let Some(rest) = consume(pattern, letter) {
            (pattern, text) = (rest, remaining);
            continue;
        }
        let Some((rest, skipped)) = after_star else { return false };
        (pattern, text) = (rest, split_first(skipped).map_or("", |(_, tail)| tail));
        after_star = Some((pattern, text));
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut letters = text.chars();
    Some((letters.next()?, letters.as_str()))
}

/// What follows the first element of `pattern`, if that element matches `letter`.
fn consume(pattern: &str, letter: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first == '['
        && let Some((negated, set, rest)) = split_set(rest)
    {
        return (set_has(set, letter) != negated).then_some(rest);
    }
    (first == '?' || first == letter).then_some(rest)
}

/// `None` for a bracket that is never closed, which stands for itself.
fn split_set(pattern: &str) -> Option<(bool, &str, &str)> {
    let (negated, body) = pattern.strip_prefix('!').map_or((false, pattern), |body| (true, body));
    let (end, _) = body.char_indices().skip(1).find(|(_, letter)| *letter == ']')?;
    Some((negated, &body[..end], &body[end + 1..]))
}

fn set_has(mut set: &str, letter: char) -> bool {
    while let Some((low, rest)) = split_first(set) {
        let (high, rest) = rest.strip_prefix('-').and_then(split_first).unwrap_or((low, rest));
        if (low..=high).contains(&letter) {
            return true;
        }
        set = rest;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn globs_match_as_fnmatch_does() {
        let hits = [("*", ""), ("w?b*", "wéb1"), ("*.c", "a/b.c"), ("[a-c]", "b"), ("[!a]", "b"), ("[]]", "]")];
        for (pattern, text) in hits.into_iter().chain([("[a-]", "-"), ("a[", "a["), ("a\\*", "a\\b"), ("[^a]", "^")]) {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("web", "web1"), ("?", ""), ("[!a]", "a"), ("W*", "w"), ("[c-a]", "b"), ("", "a")] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }

    #[test]
    fn many_stars_do_not_take_exponential_time() {
        assert!(!matches(&format!("{}b", "*a".repeat(100)), &"a".repeat(1000)));
    }
}
