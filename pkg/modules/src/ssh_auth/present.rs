use zester_state::prelude::*;

use super::declaration::Declaration;
use super::keyring::Edit;

/// Makes sure that a key may log in as a user.
#[derive(Params)]
#[params(lenient)]
pub struct Present {
    /// The key: its base64 text, with or without a comment, or a whole line of `authorized_keys`.
    name: String,
    #[param(flatten)]
    declared: Declaration,
}

impl State for Present {
    type Change = Edit;

    fn check(&self, cx: &Context) -> Result<Check<Edit>> {
        let (label, user) = (self.declared.label(&self.name), &self.declared.user);
        let mut keyring = self.declared.keyring_to_fill(cx)?;
        let mut words = Vec::new();
        for key in self.declared.keys(cx, &self.name)? {
            words.extend(keyring.put(cx, &key.checked()?));
        }
        if words.is_empty() {
            return Ok(Check::holds(format!("The authorized host key {label} is already present for user {user}")));
        }
        let (word, verb) = if words.contains(&"Updated") { ("Updated", "updated") } else { ("New", "added") };
        let comment = format!("The authorized host key {label} for user {user} was {verb}");
        let forecast = format!("Key {label} for user {user} is set to be {verb}");
        Ok(keyring.previewed_as(cx, forecast, Report::new(comment, dict! { label => word })))
    }

    fn apply(&self, edit: Edit, _: &Context, host: Writer) -> Result<Report> {
        edit.write(host)
    }
}
