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
    /// As planned, if that is known, until the change has ended.
    after: Option<S::Value>,
}

impl<S: Setting> Changed<S> {
    fn is_nothing(&self) -> bool {
        self.after.as_ref() == Some(&self.before)
    }

    fn shown_after(&self) -> String {
        self.after.as_ref().map_or_else(|| "something else".into(), S::shown)
    }
}

impl Writer<'_> {
    /// Gives the value that the setting then has, which the system may have rounded or refused in silence.
    pub fn set<S: Setting>(&self, setting: &S, wanted: S::Value) -> Result<S::Value> {
        let before = setting.read(self)?;
        if before == wanted {
            return Ok(before);
        }
        let change = Changed { of: setting.clone(), before: before.clone(), after: Some(wanted.clone()) };
        Ok(self.seeing(change, || setting.write(*self, &before, &wanted))?.1)
    }

    /// For a tool that changes the setting in a way that only a second look shows.
    pub fn observing<S: Setting, T>(&self, setting: &S, tool: impl FnOnce() -> Result<T>) -> Result<T> {
        Ok(self.seeing(Changed { of: setting.clone(), before: setting.read(self)?, after: None }, tool)?.0)
    }

    fn seeing<S: Setting, T>(&self, change: Changed<S>, tool: impl FnOnce() -> Result<T>) -> Result<(T, S::Value)> {
        self.journalled(change, |change| {
            let outcome = tool();
            let left = change.of.read(self).inspect(|left| change.after = Some(left.clone()));
            Ok((outcome?, left?))
        })
    }
}

impl<S: Setting> Undo for Changed<S> {
    const KIND: &'static str = S::KIND;

    fn subject(&self) -> String {
        self.of.subject()
    }

    fn touched(&self) -> Vec<Touched> {
        let what = format!("from {} to {}", S::shown(&self.before), self.shown_after());
        Vec::from_iter((!self.is_nothing()).then(|| self.of.touched(what)))
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        if self.is_nothing() {
            return Ok(Reverted::Already);
        }
        let (subject, now) = (self.subject(), self.of.read(reverting)?);
        let (before, after, shown) = (S::shown(&self.before), self.shown_after(), S::shown(&now));
        if now == self.before {
            return Ok(Reverted::Already);
        }
        if reverting.finished && !reverting.resumed && Some(&now) != self.after.as_ref() && !reverting.force {
            return Ok(Reverted::Conflict(format!("{subject} is now {shown}, not {after}")));
        }
        if !reverting.test {
            self.of.write(reverting.writer()?, &now, &self.before)?;
        }
        Ok(Reverted::restored(format!("Set {subject} from {shown} back to {before}")))
    }
}
