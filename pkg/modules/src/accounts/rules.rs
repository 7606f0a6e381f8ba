//! What a name, a path or an id may be. No error quotes the value, so a sensitive state can show them all.

use zester_state::prelude::*;

use super::Policy;

const STRICT_NAME_LENGTH: usize = 32;

fn demand(holds: bool, argument: &str, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::public(format_args!("'{argument}' {rule}"))) }
}

/// A value that goes into one field of a record.
pub fn field(argument: &str, value: &str) -> Result<()> {
    let is_clean = !value.contains(|letter: char| letter == ':' || letter.is_control());
    demand(is_clean, argument, "may not hold a colon, a line break or another control character")
}

pub fn name(policy: &Policy, argument: &str, name: &str) -> Result<()> {
    field(argument, name)?;
    demand(!matches!(name, "" | "." | ".."), argument, "must be the name of an account")?;
    demand(!name.starts_with(['-', '+', '#']), argument, "may not start with '-', '+' or '#'")?;
    demand(name.trim() == name, argument, "may not start or end with a space")?;
    demand(!name.contains([',', '/']), argument, "may not hold a comma or a slash; write several names as a list")?;
    let is_plain = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '_' | '-');
    let is_narrow = name.len() <= STRICT_NAME_LENGTH
        && name.chars().all(is_plain)
        && !name.starts_with(|letter: char| letter.is_ascii_digit());
    let rule = "must match [a-z_][a-z0-9_-]* and have at most 32 characters in strict mode";
    demand(is_narrow || !policy.narrow_arguments, argument, rule)
}

/// A home or a shell.
pub fn path(policy: &Policy, argument: &str, path: &str) -> Result<()> {
    field(argument, path)?;
    demand(path.starts_with('/'), argument, "must be an absolute path")?;
    let is_narrow = !path.contains(',') && path.split('/').skip(1).all(|part| !matches!(part, "" | "." | ".."));
    let rule = "may not be '/', end in '/', or hold a comma, '//', '.' or '..' in strict mode";
    demand(is_narrow || !policy.narrow_arguments, argument, rule)
}

pub fn id(policy: &Policy, argument: &str, id: u32) -> Result<()> {
    demand(id != u32::MAX, argument, "must be at most 4294967294")?;
    demand(id != 0 || !policy.narrow_arguments, argument, "must be from 1 to 4294967294 in strict mode")
}

/// Refuses an account that has a malformed line. The tools would pass over it, and report success.
pub fn well_formed(malformed_line: Option<String>) -> Result<()> {
    malformed_line.map_or(Ok(()), |line| {
        Err(Error::public(format_args!(
            "The account's record, {line}, is malformed. Mend it by hand; pwck and grpck say how"
        )))
    })
}

/// Refuses an account from LDAP or the like, where the mode does.
pub fn local(cx: &Context, kind: &str, name: &str, is_local: bool) -> Result<()> {
    if is_local || !Policy::of(cx).local_only {
        return Ok(());
    }
    let reason = "comes from another identity source, and strict mode manages local accounts only";
    Err(refusal(cx, &format!("A {kind} {reason}"), format!("The {kind} {name} {reason}")))
}

/// A sensitive state shows `generic`, which names no value. Any other shows `detailed`.
pub fn refusal(cx: &Context, generic: &str, detailed: String) -> Error {
    if cx.frame().is_some_and(|frame| frame.sensitive) { Error::public(generic) } else { Error::new(detailed) }
}
