//! `user.present ana` for `state.single user.present name=ana`. Salt's minions know only the long form.

use zester_value::{Dict, Value};

/// `make docs` writes it from the engine's registry, and a test compares the two.
const STATE_FUNCTIONS: &str = include_str!("../state-functions.txt");

#[derive(Debug, thiserror::Error)]
#[error("{0} takes one name, and then arguments as name=value")]
pub struct NotOneName(String);

/// Rewrites the arguments if `function` is a state's, and gives the function to publish.
pub fn expand<'a>(function: &'a str, args: &mut Vec<Value>, kwargs: &Dict) -> Result<&'a str, NotOneName> {
    if !STATE_FUNCTIONS.lines().any(|name| name == function) {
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
