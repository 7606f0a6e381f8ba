//! The keys as `wheel` reads and changes them.

use zester_value::dict;
use zester_wire::operator::{Key, KeyChange};

use crate::access::Caller;
use crate::event::Event;
use crate::keys::KeyState;
use crate::{Error, Master, Result};

fn state_of(key: &Key) -> Result<KeyState> {
    let state = KeyState::ALL.into_iter().find(|state| state.folder() == key.folder);
    state.ok_or_else(|| Error::Refused(format!("'{}' is no state of a key", key.folder)))
}

impl Master {
    pub(crate) fn all_keys(&self) -> Result<Vec<Key>> {
        let (store, mut keys) = (&self.roster.keys, Vec::new());
        for state in KeyState::ALL {
            let all = store.read_all(state, |_| true)?;
            keys.extend(all.into_iter().map(|(id, pem)| Key { folder: state.folder().into(), id, pem }));
        }
        Ok(keys)
    }

    /// Those before a change that fails stay made.
    pub(crate) fn change_keys(&self, changes: Vec<KeyChange>, caller: &Caller) -> Result<()> {
        let outcome = changes.into_iter().try_for_each(|change| self.change_key(change, caller));
        self.roster.keys.sync()?;
        self.refresh_roster(self.settings.rotate_aes_key)?;
        outcome
    }

    fn change_key(&self, change: KeyChange, caller: &Caller) -> Result<()> {
        let store = &self.roster.keys;
        let (act, id, pem) = match change {
            KeyChange::Accept(key) => {
                store.change(&key.id, &key.pem, state_of(&key)?, KeyState::Accepted)?;
                ("accept", key.id, key.pem)
            }
            KeyChange::Reject(key) => {
                store.change(&key.id, &key.pem, state_of(&key)?, KeyState::Rejected)?;
                ("reject", key.id, key.pem)
            }
            // The roster tells of an accepted key's end, however that comes.
            KeyChange::Delete(key) if state_of(&key)? == KeyState::Accepted => {
                return store.remove(KeyState::Accepted, &key.id);
            }
            KeyChange::Delete(key) => {
                store.remove(state_of(&key)?, &key.id)?;
                ("delete", key.id, key.pem)
            }
            KeyChange::Install { id, pem } => {
                store.install(&id, &pem)?;
                ("accept", id, pem)
            }
        };
        let data = dict! { "act" => act, "id" => &id, "result" => true, "pub" => pem };
        self.bus.emit(|| Event::Fired { tag: "salt/key", data, cause: caller.cause.as_ref() });
        Ok(())
    }
}
