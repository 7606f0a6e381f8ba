use std::collections::HashMap;

use zester_state::prelude::*;

use super::declaration::Declaration;
use super::key::Key;
use super::keyring::Edit;

/// Makes sure that exactly these keys may log in as a user.
#[derive(Params)]
#[params(lenient)]
pub struct Manage {
    /// Any label.
    #[param(name = "name")]
    _name: Value,
    /// The keys, each as `ssh_auth.present` takes it. Those in `source` count too.
    ssh_keys: Vec<String>,
    #[param(flatten)]
    declared: Declaration,
}

impl State for Manage {
    type Change = Edit;

    fn check(&self, cx: &Context) -> Result<Check<Edit>> {
        let (declared, changes) = (&self.declared, Dict::new());
        let from_source = if declared.source.0.is_some() { declared.keys(cx, "")? } else { Vec::new() };
        let keys = self.ssh_keys.iter().map(|given| declared.key(given)).chain(from_source);
        let keys = keys.map(Key::checked).collect::<Result<Vec<_>>>()?;
        let mut keyring = declared.keyring_to_fill(cx)?;
        let mut lines = HashMap::<_, Vec<_>>::new();
        for key in &keys {
            let same = lines.entry(&key.blob).or_default();
            same.extend((!same.contains(&key)).then_some(key));
        }
        let others = keyring.keys().map(|key| key.blob.clone()).filter(|blob| !lines.contains_key(blob));
        for blob in others.collect::<Vec<_>>() {
            keyring.remove(cx, &blob);
            changes.insert(blob, "Key removed");
        }
        for key in &keys {
            lines
                .remove(&key.blob)
                .and_then(|wanted| keyring.put_only(cx, &wanted))
                .map(|word| changes.insert(&key.blob, word));
        }
        let subject = format!("The authorized keys of user {}", declared.user);
        if changes.is_empty() {
            return Ok(Check::holds(format!("{subject} are as declared")));
        }
        let report = Report::new(format!("{subject} were updated"), changes);
        Ok(keyring.previewed_as(cx, format!("{subject} are set to be updated"), report))
    }

    fn apply(&self, edit: Edit, _: &Context, host: Writer) -> Result<Report> {
        edit.write(host)
    }
}
