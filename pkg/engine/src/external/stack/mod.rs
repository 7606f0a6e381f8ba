//! The `stack` external pillar: a template lists YAML files, each of which sees what the earlier ones gave.

mod merge;

use std::path::{Component, Path, PathBuf};

use zester_fileserver::is_plain_name;
use zester_state::convert;
use zester_state::prelude::*;
use zester_value::{MAX_DEPTH, yaml};

use super::pillar::Asked;
use super::plain_jinja::{PlainJinja, TRAVERSE};
use super::{copy, yaml_mapping};
use crate::PillarRequest;

const ASKED_FOR: &str = "__env__";

pub fn pillar(asked: &Asked, args: &[Value], choices: &Dict) -> Result<Dict> {
    let mut configurations: Vec<String> = convert("its list of files", &args.to_vec().into())?;
    for (question, answers) in choices.iter() {
        configurations.extend(chosen(asked, &question.to_string(), &answers)?);
    }
    let mut stack = Dict::new();
    for written in configurations {
        if written.contains(ASKED_FOR) && !is_plain_name(asked.environment()) {
            fail!("the environment's name is not the name of a file");
        }
        let path = PathBuf::from(written.replace(ASKED_FOR, asked.environment()));
        // Not every environment needs one.
        if path.exists() || !written.contains(ASKED_FOR) {
            stack = apply(asked, &std::path::absolute(path)?, stack)?;
        }
    }
    Ok(stack)
}

/// The files for this minion's answer to a question such as `grains:role`.
fn chosen(asked: &Asked, question: &str, answers: &Value) -> Result<Vec<String>> {
    let (data, path) = match question.split_once(':') {
        Some(("pillar", path)) => (&asked.data, path),
        Some(("grains", path)) => (asked.request.grains, path),
        Some(("opts", path)) => (&asked.cx.opts, path),
        _ => fail!("'{question}' must start with pillar:, grains: or opts:"),
    };
    let answer = Value::from(data.clone()).traverse(path, ":").unwrap_or_default();
    let for_environment = |answers: &Dict| answers.get(ASKED_FOR).filter(|_| answer == asked.environment());
    let answers: Dict = convert(question, answers)?;
    let files = answers.lookup(&answer).or_else(|| for_environment(&answers));
    files.map_or(Ok(Vec::new()), |files| convert(question, &files))
}

fn apply(asked: &Asked, configuration: &Path, mut stack: Dict) -> Result<Dict> {
    let folder = configuration.parent().unwrap_or(configuration);
    let (jinja, variables) = (PlainJinja::new(asked.cx, folder), variables(asked, configuration, &stack, Value::clone));
    let listed = jinja.render(configuration, &variables)?;
    if asked.cx.settings.sources.is_of_master {
        refuse_smuggling(asked, configuration, &stack, &listed)?;
    }

    for pattern in patterns(&listed)? {
        let pattern = folder.join(pattern);
        if !pattern.strip_prefix(folder).is_ok_and(|below| below.components().all(|it| it != Component::ParentDir)) {
            fail!("{} names a file outside its folder", configuration.display());
        }
        for path in zester_config::expand_glob(&pattern)?.into_iter().filter(|path| path.exists()) {
            variables.extend(dict! { "stack" => stack.clone(), "ymlpath" => &path }.iter());
            let layer = yaml_mapping(&jinja.render(&path, &variables)?, format_args!("{}, rendered,", path.display()))?;
            stack = merge::mappings(stack, &copy(&layer)).map_err(|error| error.context(path.display()))?;
        }
    }
    Ok(stack)
}

/// A minion's id and grains may choose among names, but not add a line or a wildcard. A template may change a text
/// before it prints it, so the list is compared with what it would be without such characters.
fn refuse_smuggling(asked: &Asked, configuration: &Path, stack: &Dict, listed: &str) -> Result<()> {
    let PillarRequest { id, grains, saltenv, pillarenv, overrides } = *asked.request;
    let said = Value::from(vec![
        id.into(),
        saltenv.into(),
        pillarenv.into(),
        grains.clone().into(),
        Value::from(overrides.clone()),
    ]);
    if defused(&said) == said {
        return Ok(());
    }
    let jinja = PlainJinja::new(asked.cx, configuration.parent().unwrap_or(configuration)).filtering(defused);
    if jinja.render(configuration, &variables(asked, configuration, stack, defused))? != listed {
        fail!("the minion's id, grains or `pillar=` put a wildcard or a line break into {}", configuration.display());
    }
    Ok(())
}

/// `of_minion` is applied to all that the minion has a say in.
fn variables(asked: &Asked, configuration: &Path, stack: &Dict, of_minion: fn(&Value) -> Value) -> Dict {
    let (request, opts, pillar) = (asked.request, asked.cx.opts.shallow_copy(), copy(&asked.data));
    let overrides = of_minion(&request.overrides.clone().into());
    overrides.as_dict().inspect(|overrides| zester_value::merge::update(&pillar, &copy(overrides), false));
    let [id, saltenv, pillarenv] =
        [Some(request.id), request.saltenv, request.pillarenv].map(|it| of_minion(&it.into()));
    let grains = of_minion(&request.grains.clone().into());
    opts.extend(dict! { "id" => &id, "saltenv" => saltenv, "pillarenv" => &pillarenv, "grains" => &grains }.iter());
    dict! {
        "__opts__" => opts, "__salt__" => zester_render::functions(), "__grains__" => grains, "minion_id" => id,
        "stack" => stack.clone(), "pillar" => pillar, "pillarenv" => pillarenv,
        "__stack__" => dict! { "traverse" => zester_render::function(TRAVERSE), "cfg_path" => configuration },
    }
}

/// A copy without wildcards and line breaks.
fn defused(value: &Value) -> Value {
    fn within(value: &Value, depth: usize) -> Value {
        let is_special = |letter: char| letter.is_control() || "*?[\u{2028}\u{2029}".contains(letter);
        let inner = |value: Value| within(&value, depth + 1);
        match value {
            _ if depth > MAX_DEPTH => Value::None,
            Value::Str(text) => text.replace(is_special, "_").into(),
            Value::Bytes(bytes) => within(&String::from_utf8_lossy(bytes).into_owned().into(), depth),
            Value::Dict(dict) => dict.iter().map(|(key, value)| (inner(key), inner(value))).collect::<Dict>().into(),
            Value::List(list) => list.iter().map(inner).collect(),
            _ => value.clone(),
        }
    }
    within(value, 0)
}

/// A YAML list, or one to a line.
fn patterns(listed: &str) -> Result<Vec<String>> {
    let all: Vec<String> = match yaml::load(listed) {
        Ok(list @ Value::List(_)) => convert("its list of files", &list)?,
        _ => listed.lines().map(str::to_owned).collect(),
    };
    Ok(all.iter().map(|it| it.trim()).filter(|it| !it.is_empty() && !it.starts_with('#')).map(Into::into).collect())
}
