//! Renderer pipes: `#!jinja|yaml`.

use crate::Source;
use crate::error::{Error, Place, did_you_mean};
use crate::wording::Wording;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Jinja,
    Tera,
    Yaml,
    Json,
    Text,
    /// It comes last, after `Yaml` or `Json`.
    Age,
}

const STAGES: [(&str, Stage); 6] = [
    ("age", Stage::Age),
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

/// The line of a pipe with `age` that comments or `---` have pushed off the first, which would leave secrets encrypted.
fn misplaced_age(text: &str) -> Option<u32> {
    let is_heading = |line: &&str| line.trim().is_empty() || line.starts_with('#') || line.starts_with("---");
    let has_age = |line| shebang(line).is_some_and(|pipe| pipe.split('|').any(|stage| stage.trim() == "age"));
    text.lines().take_while(is_heading).zip(1..).find_map(|(line, number)| has_age(line).then_some(number))
}

pub fn stages(source: Source, default_pipe: &str) -> Result<Vec<Stage>, Error> {
    let own = shebang(source.text);
    if let (None, Some(line)) = (own, misplaced_age(source.text)) {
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
    let before_age = match &stages[..] {
        [before @ .., Stage::Age] if matches!(before.last(), Some(Stage::Yaml | Stage::Json)) => before,
        all => all,
    };
    if before_age.contains(&Stage::Age) {
        let why = format!("in the renderer pipe '{pipe}', age must come last, right after yaml or json");
        return Err(Error::new(place(), Wording::public(why)));
    }
    if before_age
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
            Err(error
                .with_hint(hint.unwrap_or_else(|| "the renderers are jinja, yaml, json, text, tera and age".into())))
        }
    }
}
