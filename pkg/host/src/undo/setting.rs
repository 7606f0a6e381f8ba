//! The undo of anything that has one value, which can be read and set.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Reverted, Reverting, Sort, Touched, Undo};
use crate::{Host, Result, Writer};

/// Its family lists `kind::<Changed<Self>>()`, and changes it with [`Writer::set`].
pub trait Setting: Clone + Serialize + DeserializeOwned {
    /// As [`Undo::KIND`].
    const KIND: &'static str;

    type Value: Clone + PartialEq + Serialize + DeserializeOwned;

    /// As [`Undo::subject`].
    fn subject(&self) -> String;

    /// Completes "it is ...".
    fn shown(value: &Self::Value) -> String;

    fn touched(&self, what: String) -> Touched {
        Sort::Setting.whole(self.subject(), what)
    }

    fn read(&self, host: &Host) -> Result<Self::Value>;

    /// Only for a value that differs from the one it has `now`. It records nothing.
    fn write(&self, host: Writer, now: &Self::Value, wanted: &Self::Value) -> Result<()>;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Changed<S: Setting> {
    of: S,
    before: S::Value,
    /// As planned, until the change has ended.
    after: S::Value,
}

impl Writer<'_> {
    /// Gives the value that the setting then has, which the system may have rounded or refused in silence.
    pub fn set<S: Setting>(&self, setting: &S, wanted: S::Value) -> Result<S::Value> {
        let before = setting.read(self)?;
        if before == wanted {
            return Ok(before);
        }
        self.journalled(Changed { of: setting.clone(), before, after: wanted }, |change| {
            let written = setting.write(*self, &change.before, &change.after);
            let left = setting.read(self).inspect(|left| change.after = left.clone());
            written.and(left)
        })
    }
}

impl<S: Setting> Undo for Changed<S> {
    const KIND: &'static str = S::KIND;

    fn subject(&self) -> String {
        self.of.subject()
    }

    fn touched(&self) -> Vec<Touched> {
        let what = format!("from {} to {}", S::shown(&self.before), S::shown(&self.after));
        Vec::from_iter((self.before != self.after).then(|| self.of.touched(what)))
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        if self.before == self.after {
            return Ok(Reverted::Already);
        }
        let (subject, now) = (self.subject(), self.of.read(reverting)?);
        let [before, after, shown] = [&self.before, &self.after, &now].map(S::shown);
        if now == self.before {
            return Ok(Reverted::Already);
        }
        if reverting.finished && !reverting.resumed && now != self.after && !reverting.force {
            return Ok(Reverted::Conflict(format!("{subject} is now {shown}, not {after}")));
        }
        if !reverting.test {
            self.of.write(reverting.writer()?, &now, &self.before)?;
        }
        Ok(Reverted::restored(format!("Set {subject} from {shown} back to {before}")))
    }
}
