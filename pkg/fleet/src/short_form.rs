//! `user.present ana` for `state.single user.present name=ana`. Salt's minions know only the long form.

use zester_value::{Dict, Value, argument};
use zester_wire::Call;

/// `make docs` writes it from the engine's registry, and a test compares the two.
const STATE_FUNCTIONS: &str = include_str!("../state-functions.txt");

#[derive(Debug, thiserror::Error)]
#[error("{0} takes one name, and then arguments as name=value")]
pub struct NotOneName(String);

pub fn is_state_function(name: &str) -> bool {
    STATE_FUNCTIONS.lines().any(|known| known == name)
}

/// Rewrites the arguments if `function` is a state's, and gives the function to publish.
pub fn expand<'a>(function: &'a str, args: &mut Vec<Value>, kwargs: &Dict) -> Result<&'a str, NotOneName> {
    if !is_state_function(function) {
        return Ok(function);
    }
    match (&args[..], kwargs.contains("name")) {
        ([name], false) => _ = kwargs.insert("name", name),
        ([], true) => {}
        _ => return Err(NotOneName(function.into())),
    }
    *args = vec![function.into()];
    Ok("state.single")
}

/// The call to publish for a function with arguments that may be words of a command line.
pub fn call(function: &str, words: Vec<Value>, keywords: &Dict) -> Result<Call, NotOneName> {
    let (mut args, kwargs) = argument::split_parsed(words);
    kwargs.extend(keywords.iter());
    let function = expand(function, &mut args, &kwargs)?;
    Ok(Call::new(function, argument::join(args, &kwargs)))
}
