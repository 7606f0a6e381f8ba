//! Lists of keys, as `salt-key` prints them.

use std::process::ExitCode;

use zester_master::keys::KeyState;
use zester_output::{Color, Format};
use zester_value::{Dict, Value, dict};
use zester_wire::crypto;

use super::{Key, Keys, check_each_matches, matches};
use crate::common::Failure;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Key,
    Fingerprint,
}

fn heading(folder: &str) -> (&'static str, Color) {
    match folder {
        "minions" => ("Accepted Keys:", Color::Green),
        "minions_denied" => ("Denied Keys:", Color::Magenta),
        "minions_pre" => ("Unaccepted Keys:", Color::Red),
        "minions_rejected" => ("Rejected Keys:", Color::Blue),
        _ => ("Local Keys:", Color::Magenta),
    }
}

/// Each state that has some of `keys`, with what `show` makes of them.
pub fn by_state(keys: &[Key], show: impl Fn(&[Key]) -> Result<Value, Failure>) -> Result<Dict, Failure> {
    keys.chunk_by(|left, right| left.state == right.state)
        .map(|keys| Ok((keys[0].state.folder(), show(keys)?)))
        .collect()
}

impl Keys<'_> {
    pub(super) fn list(&self, state: &str) -> Result<ExitCode, Failure> {
        let names = [
            ("acc", &[KeyState::Accepted][..]),
            ("pre", &[KeyState::Pending]),
            ("un", &[KeyState::Pending]),
            ("rej", &[KeyState::Rejected]),
            ("den", &[KeyState::Denied]),
            ("all", &KeyState::ALL),
        ];
        let (_, states) = (names.iter().find(|(start, _)| state.starts_with(start)))
            .ok_or_else(|| format!("`{state}` is not one of accepted, unaccepted, rejected, denied, all"))?;
        let ids = |state: &KeyState| Ok((state.folder(), self.store.list(*state)?.iter().collect::<Value>()));
        self.show(&states.iter().map(ids).collect::<Result<_, Failure>>()?)?;
        Ok(ExitCode::SUCCESS)
    }

    pub(super) fn describe(&self, globs: &str, detail: Detail) -> Result<ExitCode, Failure> {
        let text = |pem: &str| match detail {
            Detail::Key => Ok(pem.to_owned()),
            Detail::Fingerprint => crypto::fingerprint(pem, &self.settings.hash_type),
        };
        let data = Dict::new();
        if detail == Detail::Fingerprint && matches(globs, "master.pub") {
            let key = crypto::read_public_key(&self.settings.pki_dir.join("master.pub"))?;
            if let Some(key) = key {
                data.insert("local", dict! { "master.pub" => text(&key.to_pem()?)? });
            }
        }
        let texts = |keys: &[Key]| {
            keys.iter().map(|key| Ok((&key.id, text(&key.pem)?))).collect::<Result<Dict, Failure>>().map(Value::from)
        };
        let keys = self.matching(globs, &KeyState::ALL)?;
        data.extend(by_state(&keys, texts)?.iter());
        if data.is_empty() && globs != "*" {
            return Err(format!("The key glob '{globs}' does not match any keys.").into());
        }
        self.show(&data)?;
        let local = data.contains("local").then_some("master.pub");
        Ok(check_each_matches(globs, keys.iter().map(|key| key.id.as_str()).chain(local)))
    }

    pub(super) fn show(&self, data: &Dict) -> Result<(), Failure> {
        if self.printer.format.is_some() && !self.cli.quiet {
            return Ok(self.printer.print(&data.clone().into(), Format::Nested, false)?);
        }
        let mut text = String::new();
        for (folder, keys) in data.iter() {
            let (title, color) = heading(&folder.to_string());
            let lines: Vec<String> = match keys.as_dict() {
                Some(details) => details.iter().map(|(id, detail)| format!("{id}:  {detail}")).collect(),
                None => keys.to_vec().unwrap_or_default().iter().map(Value::to_string).collect(),
            };
            for line in [title].into_iter().chain(lines.iter().map(String::as_str)) {
                text += &(color.paint(line, self.printer.options.color) + "\n");
            }
        }
        self.say(&text)
    }
}
