use zester_state::prelude::*;

use super::packages::{Packages, Tuning, old_and_new};
use super::wanted::Selection;

/// A hold to set or to lift.
pub struct Hold {
    pub name: String,
    pub held: bool,
}

impl Hold {
    /// Before and after, in dpkg's words.
    pub fn selections(&self) -> (&'static str, &'static str) {
        if self.held { ("install", "hold") } else { ("hold", "install") }
    }

    pub fn preview(&self) -> String {
        format!("The following package would be {}: {}", if self.held { "held" } else { "unheld" }, self.name)
    }

    /// Returns the comment.
    pub fn make(&self, packages: &Packages, host: Writer) -> Result<String> {
        let Self { name, held } = self;
        if *held && packages.database()?.get(name).installed().is_empty() {
            fail!("Package {name} was not held, because it is not installed");
        }
        host.set_held(name, *held, &packages.options)?;
        Ok(format!("Package {name} is {} being held.", if *held { "now" } else { "no longer" }))
    }

    /// One package's entry in what `pkg.hold` returns.
    pub fn entry(&self, comment: &str, changed: bool) -> Dict {
        let (old, new) = self.selections();
        let changes = if changed { old_and_new(old, new) } else { Dict::new() };
        dict! { "name" => &self.name, "changes" => changes, "result" => true, "comment" => comment }
    }
}

/// Those of the wanted holds that are not so yet.
pub fn differing(packages: &Packages, wanted: impl Iterator<Item = (String, bool)>) -> Result<Vec<Hold>> {
    let now = packages.manager.held(&packages.cx.host)?;
    let differs =
        |(name, held): &(String, bool)| packages.cx.differs(&format!("hold {name}"), now.contains(name), *held);
    Ok(wanted.filter(differs).map(|(name, held)| Hold { name, held }).collect())
}

/// Sets or lifts the holds on the selection, and with `lift_others` lifts all others.
fn check(cx: &Context, selection: &Selection, held: bool, lift_others: bool) -> Result<Check<Vec<Hold>>> {
    let tuning = Tuning::default();
    let packages = Packages::new(cx, &tuning)?;
    let names: Vec<_> = selection.wanted(&*packages.database()?)?.into_iter().map(|wanted| wanted.name).collect();
    let mut others = if lift_others { packages.manager.held(&cx.host)? } else { Default::default() };
    others.retain(|other| !names.contains(other));
    let wanted = names.into_iter().map(|name| (name, held)).chain(others.into_iter().map(|name| (name, false)));
    let holds = differing(&packages, wanted)?;
    if holds.is_empty() {
        return Ok(Check::holds("No changes made"));
    }
    let comment = holds.iter().map(Hold::preview).collect::<Vec<_>>().join("\n");
    let changes = holds.iter().map(|hold| (&hold.name, hold.entry(&hold.preview(), true))).collect();
    Ok(Check::differs(holds, comment, changes))
}

fn apply(holds: Vec<Hold>, cx: &Context, host: Writer) -> Result<Report> {
    let tuning = Tuning::default();
    let (packages, changes, mut comments) = (Packages::new(cx, &tuning)?, Dict::new(), Vec::new());
    for hold in holds {
        let comment = hold.make(&packages, host).map_err(|error| error.with_changes(changes.clone()))?;
        changes.insert(&hold.name, hold.entry(&comment, true));
        comments.push(comment);
    }
    Ok(Report::new(comments.join("\n"), changes))
}

/// Holds installed packages at the versions they have.
#[derive(Params)]
#[params(lenient)]
pub struct Held {
    #[param(flatten)]
    selection: Selection,
    /// Lift every other hold.
    #[param(default)]
    replace: bool,
}

impl State for Held {
    type Change = Vec<Hold>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Hold>>> {
        check(cx, &self.selection, true, self.replace)
    }

    fn apply(&self, holds: Vec<Hold>, cx: &Context, host: Writer) -> Result<Report> {
        apply(holds, cx, host)
    }
}

/// Lifts the holds on packages.
#[derive(Params)]
#[params(lenient)]
pub struct Unheld {
    #[param(flatten)]
    selection: Selection,
    /// Lift every hold.
    #[param(default)]
    all: bool,
}

impl State for Unheld {
    type Change = Vec<Hold>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Hold>>> {
        check(cx, if self.all { &Selection::NONE } else { &self.selection }, false, self.all)
    }

    fn apply(&self, holds: Vec<Hold>, cx: &Context, host: Writer) -> Result<Report> {
        apply(holds, cx, host)
    }
}
