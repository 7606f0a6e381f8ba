//! Secrets that are known by their shape: password hashes, credentials in URLs and private keys.

use std::ops::Range;

const HASH_METHODS: [&str; 10] = ["$1$", "$2a$", "$2b$", "$2y$", "$5$", "$6$", "$7$", "$y$", "$gy$", "$argon2"];
const SHORTEST_HASH: usize = 20;
const KEY_MARK: &str = "PRIVATE KEY";

/// The length of the start of `text` whose characters all fit.
fn span(text: &str, fits: impl Fn(char) -> bool) -> usize {
    text.find(|letter| !fits(letter)).unwrap_or(text.len())
}

pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let mut done = 0;
    for (at, _) in text.match_indices('$') {
        if at >= done && HASH_METHODS.iter().any(|method| text[at..].starts_with(method)) {
            done = at + span(&text[at..], |letter| letter.is_ascii_alphanumeric() || "$./=,+".contains(letter));
            found.extend(Some(at..done).filter(|hash| hash.len() >= SHORTEST_HASH));
        }
    }
    for (at, _) in text.match_indices("://") {
        let rest = &text[at + 3..];
        let authority = &rest[..span(rest, |letter| letter != '/' && !letter.is_whitespace())];
        let Some((credentials, _)) = authority.rsplit_once('@') else { continue };
        // On the web, a user with no password is a token.
        let is_web = text[..at].ends_with("http") || text[..at].ends_with("https");
        let start = match credentials.split_once(':') {
            Some((_, "" | "x-oauth-basic")) | None => is_web.then_some(0),
            Some((user, _)) => Some(user.len() + 1),
        };
        found.extend(start.map(|start| at + 3 + start..at + 3 + credentials.len()).filter(|it| !it.is_empty()));
    }
    for (at, _) in text.match_indices("-----BEGIN ") {
        let Some((kind, body)) = text[at + 11..].split_once("-----") else { continue };
        let start = text.len() - body.len();
        found.extend(kind.contains(KEY_MARK).then(|| start..start + body.find("-----").unwrap_or(body.len())));
    }
    found.extend(text.match_indices("AGE-SECRET-KEY-1").map(|(at, mark)| {
        at + mark.len()..at + mark.len() + span(&text[at + mark.len()..], |letter| letter.is_ascii_alphanumeric())
    }));
    found.retain(|range| !range.is_empty());
}
