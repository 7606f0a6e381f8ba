//! From the words on the command line to the calls that are published.

use zester_fleet::short_form;
use zester_value::{Value, argument};
use zester_wire::Call;

use super::{Arguments, Error, Result};

const PASSWORD_WARNING: &str = "Warning: every accepted minion can read a job's arguments, `password=` included. \
    Use `password_hash` with a secret file, or pillar.";

pub fn calls(arguments: &Arguments) -> Result<Vec<Call>> {
    let Some(functions) = &arguments.function else { return Ok(Vec::new()) };
    let functions: Vec<&str> = functions.split(',').collect();
    let words: Vec<&[String]> = match functions.len() {
        1 => vec![&arguments.words],
        count if arguments.words.is_empty() => vec![&[]; count],
        _ => arguments.words.split(|word| *word == arguments.args_separator).collect(),
    };
    if words.len() != functions.len() {
        let (count, separator) = (functions.len(), &arguments.args_separator);
        return Err(Error::Usage(format!(
            "{count} functions need {count} lists of arguments, with ` {separator} ` between"
        )));
    }
    functions.into_iter().zip(words).map(|(function, words)| call(function, words, arguments)).collect()
}

fn call(function: &str, words: &[String], arguments: &Arguments) -> Result<Call> {
    let (mut args, kwargs) = argument::split(words.iter().map(Value::from).collect());
    for (name, text) in words.iter().filter_map(|word| argument::keyword(word)) {
        if arguments.no_parse.iter().any(|kept| kept == name) {
            kwargs.insert(name, text);
        }
    }
    if kwargs.contains("password") {
        tell!("{PASSWORD_WARNING}\n");
    }
    let function = short_form::expand(function, &mut args, &kwargs)?;
    let function =
        if arguments.rehearse { crate::common::rehearsal_of(function).map_err(Error::Usage)? } else { function };
    let flags = [("test", arguments.test), ("strict", arguments.strict), ("revert_on_fail", arguments.revert_on_fail)];
    for (name, _) in flags.into_iter().filter(|(_, is_set)| *is_set) {
        if !function.starts_with("state.") && !function.starts_with("recipe.") {
            return Err(Error::Usage(format!(
                "--{} is for state runs, and {function} is not one",
                name.replace('_', "-")
            )));
        }
        kwargs.insert(name, true);
    }
    Ok(Call::new(function, argument::join(args, &kwargs)))
}
