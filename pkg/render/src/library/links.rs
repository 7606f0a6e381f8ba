//! `urlize`, which turns the URLs and mail addresses in text into links.

use zester_value::Value;

use super::Table;
use crate::eval::Run;
use crate::fault::Result;
use crate::limits::check_text;
use crate::python::{self, Arguments, escape_html, string};

pub const FILTERS: Table = &[("urlize", urlize)];

const BARE_DOMAINS: [&str; 8] = [".com", ".net", ".int", ".edu", ".gov", ".org", ".info", ".mil"];

struct Linker {
    attributes: String,
    longest_label: usize,
    schemes: Vec<String>,
}

fn urlize(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [limit, nofollow, target, rel, schemes] =
        arguments.bind(["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"])?;
    let rel = rel.text_or("")?;
    let relations: std::collections::BTreeSet<_> =
        rel.split_whitespace().chain(["noopener"]).chain(nofollow.flag()?.then_some("nofollow")).collect();
    let mut attributes = format!(" rel=\"{}\"", escape_html(&Vec::from_iter(relations).join(" ")));
    attributes.extend(target.optional_text()?.map(|target| format!(" target=\"{}\"", escape_html(&target))));
    let schemes = schemes.given().map(|schemes| run.items(schemes)).transpose()?.unwrap_or_default();
    let schemes = schemes.iter().map(|scheme| string(scheme).map(str::to_owned)).collect::<Result<_>>()?;
    let linker = Linker { attributes, longest_label: limit.limit()?, schemes };

    let mut out = String::new();
    for piece in python::join("", &[value], true)?.to_string().split_inclusive(char::is_whitespace) {
        run.spend(8 + linker.schemes.len())?;
        let (before, word, after) = without_punctuation(piece);
        out.extend([before, linker.link(word).as_deref().unwrap_or(word), after]);
        check_text(out.len())?;
    }
    Ok(if run.autoescape { Value::Markup(out.into()) } else { out.into() })
}

fn without_punctuation(piece: &str) -> (&str, &str, &str) {
    let mut word = piece;
    while let Some(rest) = word.strip_prefix('(').or(word.strip_prefix("&lt;")) {
        word = rest;
    }
    let start = piece.len() - word.len();
    word = word.trim_end();
    let mut spare = word.matches(')').count().saturating_sub(word.matches('(').count());
    loop {
        word = match word.strip_suffix(['.', ',']).or(word.strip_suffix("&gt;")) {
            Some(rest) => rest,
            None if spare > 0
                && let Some(rest) = word.strip_suffix(')') =>
            {
                spare -= 1;
                rest
            }
            None => return (&piece[..start], word, &piece[start + word.len()..]),
        };
    }
}

fn is_host(host: &str) -> bool {
    host.split('.').all(|label| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || "_%-".contains(c)))
}

impl Linker {
    fn link(&self, word: &str) -> Option<String> {
        let after_scheme = word.strip_prefix("https://").or(word.strip_prefix("http://"));
        let host = after_scheme.unwrap_or(word).split(['/', '?', '#', ':']).next()?;
        let is_named = host.starts_with("www.")
            || BARE_DOMAINS.iter().any(|ending| host.ends_with(ending)) && host.split('.').all(|label| label.len() > 1);
        if is_host(host) && (after_scheme.is_some() || is_named) {
            let label: String = word.chars().take(self.longest_label).collect();
            let (scheme, more) = (
                if after_scheme.is_some() { "" } else { "https://" },
                if label.len() < word.len() { "..." } else { "" },
            );
            return Some(format!("<a href=\"{scheme}{word}\"{}>{label}{more}</a>", self.attributes));
        }
        let address = word.strip_prefix("mailto:").unwrap_or(word);
        if address.rsplit_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.') && is_host(host))
            && !address.contains(':')
        {
            return Some(format!("<a href=\"mailto:{address}\">{address}</a>"));
        }
        let has_scheme = self.schemes.iter().any(|scheme| word.starts_with(scheme) && word != scheme);
        has_scheme.then(|| format!("<a href=\"{word}\"{}>{word}</a>", self.attributes))
    }
}
