use zester_state::Mode;
use zester_state::prelude::*;

use super::declaration::Declaration;
use super::keyring::Edit;

/// Makes sure that a key may not log in as a user.
#[derive(Params)]
pub struct Absent {
    /// The key: its base64 text, with or without a comment, or a whole line of `authorized_keys`.
    name: String,
    #[param(flatten)]
    declared: Declaration,
}

impl State for Absent {
    type Change = Edit;

    fn check(&self, cx: &Context) -> Result<Check<Edit>> {
        let (label, user) = (self.declared.label(&self.name), &self.declared.user);
        let mut keyring = self.declared.keyring(cx)?;
        let keys = self.declared.keys(cx, &self.name)?;
        if keys.iter().filter(|key| keyring.remove(cx, &key.blob)).count() == 0 {
            return Ok(Check::holds(if cx.mode() == Mode::Apply {
                "Key not present"
            } else {
                "Key is already absent"
            }));
        }
        let forecast = format!("Key {label} for user {user} is set for removal");
        Ok(keyring.previewed_as(cx, forecast, Report::new("Key removed", dict! { label => "Removed" })))
    }

    fn apply(&self, edit: Edit, _: &Context, host: Writer) -> Result<Report> {
        edit.write(host)
    }
}
