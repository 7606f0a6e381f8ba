use zester_host::files::Content;
use zester_state::prelude::*;

use super::file::{Listing, with_names_hashed};
use super::key::{Key, scan};
use zester_kit::edit::{Edit, close_last_line};

/// Trusts a host's SSH key: a given one, one with a given fingerprint, or whatever the host offers.
#[derive(Params)]
#[params(no_effect = "fingerprint_hash_type")]
pub struct Present {
    #[param(flatten)]
    listing: Listing,
    /// The key, in base64. Without one the host is asked.
    key: Option<String>,
    /// The key's type, such as `ssh-ed25519`.
    enc: Option<String>,
    /// The fingerprint that the host's key must have.
    fingerprint: Option<String>,
    /// Write the host's name hashed. With `key`, hash every name in the file and keep a copy in `known_hosts.old`.
    #[param(default = true)]
    hash_known_hosts: bool,
    /// Seconds to wait for the host.
    #[param(default = 5)]
    timeout: u32,
}

impl Present {
    fn is_of_type(&self, key: &Key) -> bool {
        self.enc.as_ref().is_none_or(|enc| key.enc.contains(enc.as_str()))
    }

    fn wanted(&self, cx: &Context, stored: &[Key]) -> Result<Vec<Key>> {
        let matches = |key: &Key| self.fingerprint.as_ref().is_none_or(|wanted| key.has_fingerprint(wanted));
        if self.key.is_some() && self.fingerprint.is_some() {
            cx.warn("'fingerprint' has no effect beside 'key'.");
        }
        match (&self.key, &self.enc) {
            (Some(_), None) => fail!("Required argument \"enc\" if using \"key\" argument."),
            (Some(key), _) if stored.iter().any(|known| known.base64 == key.trim()) => return Ok(stored.to_vec()),
            (Some(key), Some(enc))
                if [enc, key.trim()].iter().any(|it| it.is_empty() || it.contains(char::is_whitespace)) =>
            {
                fail!("'enc' and 'key' must be single words")
            }
            (Some(key), Some(enc)) => return Ok(vec![Key { enc: enc.clone(), base64: key.trim().to_owned() }]),
            (None, _) if self.fingerprint.is_some() && stored.iter().any(matches) => return Ok(stored.to_vec()),
            (None, _) => {}
        }
        let mut offered = scan(cx, &self.listing.name, self.listing.port, self.enc.as_deref(), self.timeout)?;
        if offered.is_empty() {
            fail!("Unable to receive remote host keys");
        }
        // A fingerprint vouches for one key, not for the others that came with it.
        offered.retain(matches);
        if offered.is_empty() {
            fail!("Remote host public keys found but none of their fingerprints match the one you have provided");
        }
        offered.sort();
        Ok(offered)
    }
}

pub struct Trusting {
    edit: Option<Edit>,
    /// The file before its names were hashed.
    readable: Option<Edit>,
    changes: Dict,
}

impl State for Present {
    type Change = Trusting;

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let (listing, file) = (&self.listing, self.listing.read(cx)?);
        if self.hash_known_hosts && listing.name.contains(',') {
            fail!("A hashed line is for one name. Give each its own state, or set 'hash_known_hosts' to False.");
        }
        let ours = |line: &str| listing.key_in(line).filter(|key| self.is_of_type(key));
        let mut stored: Vec<_> = file.text.lines().filter_map(ours).collect();
        stored.sort();
        let (wanted, name, shown) = (self.wanted(cx, &stored)?, &listing.name, listing.shown_file());
        let (old, new) = (listing.described(&stored), listing.described(&wanted));
        if !cx.differs("keys", old.clone(), new.clone()) {
            return Ok(Check::holds(format!("{name} already exists in {}", shown.display())));
        }
        let mut text: String = file.text.split_inclusive('\n').filter(|line| ours(line).is_none()).collect();
        close_last_line(&mut text);
        let hashes_all = self.hash_known_hosts && self.key.is_some();
        for key in &wanted {
            text.push_str(&listing.line_for(key, self.hash_known_hosts && !hashes_all)?);
        }
        let edit = file.edit(&text)?;
        let (edit, readable) = if hashes_all { (file.edit(&with_names_hashed(&text)?)?, edit) } else { (edit, None) };
        let comment = format!(
            "Key for {name} is set to be {} {}",
            if old.is_some() { "updated in" } else { "added to" },
            shown.display()
        );
        let changes = dict! { "old" => old, "new" => new };
        Ok(Check::differs(Trusting { edit, readable, changes: changes.clone() }, comment, changes))
    }

    fn apply(&self, Trusting { edit, readable, changes }: Trusting, _: &Context, host: Writer) -> Result<Report> {
        edit.iter().try_for_each(|edit| self.listing.write(host, edit))?;
        let saved =
            readable.iter().try_for_each(|old| self.listing.back_up(host, &old.path, Content::Bytes(&old.bytes)));
        saved.map_err(|error| error.with_changes(changes.clone()))?;
        Ok(Report::new(
            format!("{}'s key saved to {}", self.listing.name, self.listing.shown_file().display()),
            changes,
        ))
    }
}
