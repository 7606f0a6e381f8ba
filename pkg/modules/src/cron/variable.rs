use zester_state::prelude::*;

use super::Change;
use super::table::{Table, one_line};

/// The crontab without this variable, and its value if it was there.
fn take(cx: &Context, user: &str, name: &str) -> Result<(Table, Option<String>)> {
    let mut table = Table::read(cx, user)?;
    let found = table.variables.extract_if(.., |(known, _)| known == name).last();
    Ok((table, found.map(|(_, value)| value)))
}

/// Sets a variable in a crontab.
#[derive(Params)]
pub struct Present {
    /// The variable.
    name: String,
    /// Its value.
    #[param(default)]
    value: String,
    /// Whose crontab.
    #[param(default = "root")]
    user: String,
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, value) = (one_line("the name", &self.name)?, one_line("the value", &self.value)?);
        let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "_.-".contains(letter));
        if !is_plain || !name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            fail!("A crontab variable's name starts with a letter or '_', and has only those, digits, '.' and '-'");
        }
        let (mut table, found) = take(cx, &self.user, name)?;
        if !cx.differs("value", found.as_deref(), Some(if value == "\"\"" { "" } else { value })) {
            return Ok(Check::holds(format!("Cron env {name} already present")));
        }
        table.variables.push((name.to_owned(), value.to_owned()));
        Ok(Change::check(table, "Cron env", name, if found.is_some() { "updated" } else { "added" }))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.install(host)
    }
}

/// Removes a variable from a crontab.
#[derive(Params)]
pub struct Absent {
    /// The variable.
    name: String,
    /// Whose crontab.
    #[param(default = "root")]
    user: String,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let name = self.name.trim();
        let (table, found) = take(cx, &self.user, name)?;
        if !cx.differs("value", found, None) {
            return Ok(Check::holds(format!("Cron env {name} already absent")));
        }
        Ok(Change::check(table, "Cron env", name, "removed"))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.install(host)
    }
}
