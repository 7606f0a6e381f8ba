//! Renderer pipes: `#!jinja|yaml`.

use crate::error::{Error, Place, did_you_mean};
use crate::wording::Wording;
use crate::{Cipher, Source};

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Jinja,
    Tera,
    Yaml,
    Json,
    Text,
    /// On data it comes last, after `Yaml` or `Json`. Only `gpg` takes text too.
    Decrypt(Cipher),
}

const STAGES: [(&str, Stage); 7] = [
    ("age", Stage::Decrypt(Cipher::Age)),
    ("gpg", Stage::Decrypt(Cipher::Gpg)),
    ("jinja", Stage::Jinja),
    ("tera", Stage::Tera),
    ("yaml", Stage::Yaml),
    ("json", Stage::Json),
    ("text", Stage::Text),
];

pub fn is_built_in(name: &str) -> bool {
    STAGES.iter().any(|(known, _)| *known == name) || matches!(name, "yaml_jinja" | "json_jinja")
}

/// The pipe that the first line names, if it names one. `#!/bin/sh` does not.
pub fn shebang(text: &str) -> Option<&str> {
    text.lines().next()?.strip_prefix("#!").filter(|pipe| !pipe.starts_with('/'))
}

/// The line of a pipe that decrypts, if comments or `---` have pushed it off the first. Secrets would stay encrypted.
fn misplaced_cipher(text: &str) -> Option<u32> {
    let is_heading = |line: &&str| line.trim().is_empty() || line.starts_with('#') || line.starts_with("---");
    let decrypts = |pipe: &str| pipe.split('|').any(|stage| matches!(stage.trim(), "age" | "gpg"));
    let mut heading = text.lines().take_while(is_heading).zip(1..);
    heading.find_map(|(line, number)| shebang(line).is_some_and(decrypts).then_some(number))
}

pub fn stages(source: Source, default_pipe: &str) -> Result<Vec<Stage>, Error> {
    let own = shebang(source.text);
    if let (None, Some(line)) = (own, misplaced_cipher(source.text)) {
        let place = Place::new(source.name, source.text, Some(line));
        return Err(Error::new(place, Wording::public("a renderer pipe counts only on the first line".to_owned())));
    }
    let place = || Place::new(source.name, source.text, own.map(|_| 1));
    let pipe = match own.unwrap_or(default_pipe).trim() {
        "yaml_jinja" => "jinja|yaml",
        "json_jinja" => "jinja|json",
        pipe => pipe,
    };
    let stages = pipe.split('|').map(|part| stage(part.trim(), place)).collect::<Result<Vec<_>, _>>()?;
    let ciphers = stages.iter().rev().take_while(|stage| matches!(stage, Stage::Decrypt(_))).count();
    let before_ciphers = match &stages[..stages.len() - ciphers] {
        before @ [.., Stage::Yaml | Stage::Json] => before,
        _ => &stages[..],
    };
    if before_ciphers.contains(&Stage::Decrypt(Cipher::Age)) {
        let why = format!("in the renderer pipe '{pipe}', age must come last, right after yaml or json");
        return Err(Error::new(place(), Wording::public(why)));
    }
    if before_ciphers
        .iter()
        .rev()
        .skip_while(|stage| **stage == Stage::Text)
        .skip(1)
        .any(|stage| matches!(stage, Stage::Yaml | Stage::Json))
    {
        return Err(Error::new(
            place(),
            Wording::public(format!("in the renderer pipe '{pipe}', yaml or json must come last")),
        ));
    }
    Ok(stages)
}

pub fn stage(part: &str, place: impl Fn() -> Box<Place>) -> Result<Stage, Error> {
    let (name, options) = part.split_once(' ').unwrap_or((part, ""));
    match STAGES.iter().find(|(known, _)| *known == name) {
        Some((_, Stage::Jinja)) if !matches!(options.trim(), "" | "-s") => {
            Err(Error::new(place(), Wording::public(format!("Unknown renderer option: {}", options.trim()))))
        }
        Some((_, stage)) => Ok(*stage),
        None => {
            let hint = did_you_mean(name, STAGES.map(|(name, _)| name)).filter(|_| name != "yamlex");
            let error = Error::new(place(), Wording::public(format!("the renderer '{name}' is not supported")));
            Err(error.with_hint(
                hint.unwrap_or_else(|| "the renderers are jinja, yaml, json, text, tera, age and gpg".into()),
            ))
        }
    }
}
