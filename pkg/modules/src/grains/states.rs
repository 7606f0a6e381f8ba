use zester_state::prelude::*;

use super::store::{Key, Update, items_at};

#[derive(Params)]
struct Named {
    /// The grain, or a path such as `roles:web`.
    name: String,
    /// What separates the parts of the path.
    #[param(default = ":")]
    delimiter: String,
}

impl Named {
    fn key(&self) -> Key {
        Key::new(&self.name, &self.delimiter)
    }

    fn check(&self, cx: &Context, wanted: Option<Value>, force: bool) -> Result<Check<Update>> {
        let (key, name) = (self.key(), &self.name);
        let found = key.read(cx);
        cx.note("value", found != wanted, || (found.clone().into(), wanted.clone().into()));
        if found == wanted {
            return Ok(Check::holds(format!("Grain {name} is already as declared")));
        }
        let update = key.with(cx, wanted, force)?;
        let changes = dict! { &update.name => update.value.clone() };
        Ok(Check::differs(update, format!("Grain {name} is set to be changed"), changes))
    }

    fn apply(&self, update: Update, cx: &Context, host: Writer) -> Result<Report> {
        Ok(Report::new(format!("Set grain {}", self.name), update.store(cx, host)?))
    }
}

/// Fails unless a grain exists.
#[derive(Params)]
pub struct Exists {
    #[param(flatten)]
    named: Named,
}

impl State for Exists {
    type Change = std::convert::Infallible;

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        self.named
            .key()
            .read(cx)
            .map(|_| Check::holds("Grain exists"))
            .ok_or_else(|| Error::new("Grain does not exist"))
    }

    fn apply(&self, change: Self::Change, _: &Context, _: Writer) -> Result<Report> {
        match change {}
    }
}

/// Gives a grain a value, in the `grains` file.
#[derive(Params)]
pub struct Present {
    #[param(flatten)]
    named: Named,
    /// The value.
    value: Value,
    /// Allow replacing a list or a mapping, or replacing with one.
    #[param(default)]
    force: bool,
}

/// Sets a grain to nothing, or removes it.
#[derive(Params)]
pub struct Absent {
    #[param(flatten)]
    named: Named,
    /// Remove the key too.
    #[param(default)]
    destructive: bool,
    /// Allow removing a list or a mapping.
    #[param(default)]
    force: bool,
}

/// Keeps values in a grain that is a list.
#[derive(Params)]
pub struct ListPresent {
    #[param(flatten)]
    named: Named,
    /// The values.
    value: Vec<Value>,
    /// Make a list of a grain that is not one.
    #[param(default)]
    convert: bool,
}

/// Keeps values out of a grain that is a list.
#[derive(Params)]
pub struct ListAbsent {
    #[param(flatten)]
    named: Named,
    /// The values.
    value: Vec<Value>,
}

/// The four differ only in the value that they want.
macro_rules! grain_states {
    ($($state:ty: |$it:ident, $cx:ident| $wanted:expr, force: $force:expr;)+) => {$(
        impl State for $state {
            type Change = Update;

            fn check(&self, $cx: &Context) -> Result<Check<Update>> {
                let $it = self;
                self.named.check($cx, $wanted, $force)
            }

            fn apply(&self, update: Update, cx: &Context, host: Writer) -> Result<Report> {
                self.named.apply(update, cx, host)
            }
        }
    )+};
}

grain_states! {
    Present: |it, cx| Some(it.value.clone()), force: it.force;
    Absent: |it, cx| it.named.key().read(cx).filter(|_| !it.destructive).map(|_| Value::None), force: it.force;
    ListPresent: |it, cx| Some(it.extended(cx)?), force: true;
    ListAbsent: |it, cx| it.reduced(cx)?, force: true;
}

impl ListPresent {
    fn extended(&self, cx: &Context) -> Result<Value> {
        let items = items_at(cx, &self.named.key(), self.convert)?;
        Ok(items.iter().chain(self.value.iter().filter(|item| !items.contains(item))).collect())
    }
}

impl ListAbsent {
    fn reduced(&self, cx: &Context) -> Result<Option<Value>> {
        let key = self.named.key();
        let kept = items_at(cx, &key, false)?.into_iter().filter(|item| !self.value.contains(item));
        Ok(key.read(cx).map(|found| if found.is_true() { kept.collect() } else { found }))
    }
}
