//! Accepting, rejecting and deleting keys.

use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;

use zester_master::keys::KeyState::{self, Accepted, Denied, Pending, Rejected};
use zester_value::dict;
use zester_wire::operator::{Operator, OperatorError};

use super::show::by_state;
use super::{Key, Keys, check_each_matches};
use crate::common::{Failure, complain};

const MAX_ANSWER: u64 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Accept,
    Reject,
    Delete,
}

impl Change {
    fn done(self) -> &'static str {
        match self {
            Self::Accept => "accepted",
            Self::Reject => "rejected",
            Self::Delete => "deleted",
        }
    }

    /// Enter alone means yes, except for a deletion. No input at all means no.
    fn is_confirmed(self) -> Result<bool, Failure> {
        write!(io::stderr(), "Proceed? {} ", if self == Self::Delete { "[N/y]" } else { "[n/Y]" })?;
        let mut answer = String::new();
        if io::stdin().lock().take(MAX_ANSWER).read_line(&mut answer)? == 0 {
            return Err("\nthere is no answer on standard input; --yes skips the question".into());
        }
        Ok(answer.trim().to_lowercase().starts_with('y') || answer.trim().is_empty() && self != Self::Delete)
    }
}

impl Keys<'_> {
    fn states_for(&self, change: Change) -> Vec<KeyState> {
        let cli = self.cli;
        let applies = |state: &KeyState| match (change, state) {
            (Change::Delete, _) | (_, Pending) => true,
            (_, Denied) => cli.include_denied,
            (Change::Accept, Rejected) => cli.include_rejected || cli.include_all,
            (Change::Reject, Accepted) => cli.include_accepted || cli.include_all,
            _ => false,
        };
        KeyState::ALL.into_iter().filter(applies).collect()
    }

    pub(super) fn change(&self, change: Change, globs: &str) -> Result<ExitCode, Failure> {
        let states = self.states_for(change);
        let mut keys = self.matching(globs, &states)?;
        if keys.is_empty() {
            let names = [(Pending, "unaccepted"), (Accepted, "accepted"), (Rejected, "rejected"), (Denied, "denied")];
            let names: Vec<_> =
                names.iter().filter(|(state, _)| states.contains(state)).map(|(_, name)| *name).collect();
            self.say(&format!("The key glob '{globs}' does not match any {} keys.\n", names.join(" or ")))?;
            // "All of none" is done; a name that matches nothing is a mistake.
            return Ok(if globs == "*" { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        self.say(&format!("The following keys are going to be {}:\n", change.done()))?;
        self.show(&by_state(&keys, |keys| Ok(keys.iter().map(|key| &key.id).collect()))?)?;
        let status = check_each_matches(globs, keys.iter().map(|key| key.id.as_str()));
        if !self.cli.yes && !change.is_confirmed()? {
            return Ok(ExitCode::FAILURE);
        }
        // A denied key replaces the id's other key, so it goes last.
        keys.sort_by_key(|key| key.state == Denied);
        let is_done =
            |key: &&Key| self.apply(change, key).inspect_err(|failure| complain(&failure.to_string())).is_ok();
        let done: Vec<_> = keys.iter().filter(is_done).collect();
        self.store.sync()?;
        match Operator::connect(&self.settings.sock_dir) {
            // A master makes a new publish key whenever it starts.
            Err(OperatorError::NotRunning(_)) => {}
            master => self.announce(change, &done, &mut master?)?,
        }
        Ok(if done.len() == keys.len() { status } else { ExitCode::FAILURE })
    }

    fn announce(&self, change: Change, keys: &[&Key], master: &mut Operator) -> Result<(), OperatorError> {
        master.keys_changed(self.cli.rotate_aes_key)?;
        let act = match change {
            Change::Accept => "accept",
            Change::Reject => "reject",
            Change::Delete => "delete",
        };
        // The master itself tells of an accepted key's end.
        let mut news = keys.iter().filter(|key| change != Change::Delete || key.state != Accepted);
        news.try_for_each(|key| {
            master.fire("salt/key", dict! { "act" => act, "id" => &key.id, "result" => true, "pub" => &key.pem })
        })
    }

    fn apply(&self, change: Change, Key { state, id, pem }: &Key) -> Result<(), Failure> {
        match change {
            Change::Accept => self.store.change(id, pem, *state, Accepted),
            Change::Reject => self.store.change(id, pem, *state, Rejected),
            Change::Delete => self.store.remove(*state, id),
        }?;
        self.say(&format!("Key for minion {id} {}.\n", change.done()))
    }
}
