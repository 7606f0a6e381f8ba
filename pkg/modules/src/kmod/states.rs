use zester_state::Mode;
use zester_state::prelude::*;

use super::boot::{self, BootList};
use super::kernel::{self, Module};

#[derive(Params)]
pub struct Selection {
    /// The module, unless `mods` is given.
    pub name: String,
    /// Also for the next boot.
    #[param(default)]
    pub persist: bool,
    /// Several modules.
    pub mods: Option<Vec<Module>>,
}

impl Selection {
    fn modules(&self) -> Result<Vec<Module>> {
        let named = || Ok(vec![zester_state::convert("name", &(&self.name).into())?]);
        self.mods.clone().map_or_else(named, Ok)
    }
}

/// The modules that are not as wanted, each with whether the kernel has to change, or only the boot's list.
pub type Due = Vec<(Module, bool)>;

/// "module a", or "modules a, b", with the verb that goes with it.
fn listed<'a>(modules: impl IntoIterator<Item = &'a Module>) -> (String, &'static str) {
    match &modules.into_iter().map(|module| &*module.name).collect::<Vec<_>>()[..] {
        [one] => (format!("module {one}"), "is"),
        several => (format!("modules {}", several.join(", ")), "are"),
    }
}

fn conclude(all: &[Module], due: Due, already: &str, word: &str) -> Check<Due> {
    if due.is_empty() {
        let (names, verb) = listed(all);
        return Check::holds(format!("Kernel {names} {verb} already {already}"));
    }
    let (names, verb) = listed(due.iter().map(|(module, _)| module));
    let changes = due.iter().map(|(module, _)| (&module.name, word)).collect();
    Check::differs(due, format!("Kernel {names} {verb} set to be {word}"), changes)
}

/// Goes on after a module fails, as Salt does. `change` gives the modules that it changed.
fn perform(
    due: &Due,
    [verb, word, done]: [&str; 3],
    change: impl Fn(&Module, bool) -> Result<Vec<String>>,
) -> Result<Report> {
    let (changes, mut succeeded, mut failures) = (Dict::new(), Vec::new(), Vec::new());
    for (module, in_kernel) in due {
        match change(module, *in_kernel) {
            Ok(others) => {
                changes.extend(others.iter().chain([&module.name]).map(|name| (name.into(), word.into())));
                succeeded.push(module);
            }
            Err(error) => failures.push(format!("Failed to {verb} kernel module {}: {error}", module.name)),
        }
    }
    let done = (!succeeded.is_empty()).then(|| format!("{done} kernel {}", listed(succeeded).0));
    let comment = done.iter().chain(&failures).cloned().collect::<Vec<_>>().join("\n");
    if failures.is_empty() { Ok(Report::new(comment, changes)) } else { Err(Error::new(comment).with_changes(changes)) }
}

/// Loads kernel modules.
#[derive(Params)]
pub struct Present {
    #[param(flatten)]
    pub selection: Selection,
}

impl State for Present {
    type Change = Due;

    fn check(&self, cx: &Context) -> Result<Check<Due>> {
        let (modules, persist) = (self.selection.modules()?, self.selection.persist);
        if persist && modules.iter().any(|module| !module.parameters.is_empty()) {
            fail!("The list for the next boot takes no parameters. Put them in a file in /etc/modprobe.d");
        }
        let present = &kernel::loaded(&cx.host)? | &kernel::built_in(&cx.host)?;
        let kept = persist.then(|| BootList::read(cx)).transpose()?.map(|list| list.names());
        let due = modules.iter().filter_map(|module @ Module { name, .. }| {
            let loads = cx.differs(&format!("{name} loaded"), present.contains(name), true);
            let lists = kept.as_ref().is_some_and(|it| cx.differs(&format!("{name} at boot"), it.contains(name), true));
            (loads || lists).then(|| (module.clone(), loads))
        });
        let due: Due = due.collect();
        if cx.mode() == Mode::Test && !due.is_empty() && !cx.forecast().may_alter_tree("/lib/modules".as_ref()) {
            let available = kernel::available(&cx.host)?;
            if let Some((module, _)) = due.iter().find(|(module, loads)| *loads && !available.contains(&module.name)) {
                fail!("Kernel module {} is unavailable", module.name);
            }
        }
        Ok(conclude(&modules, due, "present", "loaded"))
    }

    fn apply(&self, due: Due, cx: &Context, host: Writer) -> Result<Report> {
        let available = kernel::available(&host)?;
        perform(&due, ["load", "loaded", "Loaded"], |module, loads| {
            if loads && !available.contains(&module.name) {
                fail!("Kernel module {} is unavailable", module.name);
            }
            let loaded = if loads { module.load(host)? } else { Vec::new() };
            if loads && !kernel::loaded(&host)?.contains(&module.name) {
                fail!("modprobe succeeded, and did not load it. See /etc/modprobe.d");
            } else if self.selection.persist {
                BootList::read(cx)?.with(&[&module.name])?.iter().try_for_each(|edit| boot::write(host, edit))?;
            }
            Ok(loaded)
        })
    }
}

/// Removes kernel modules. It does not keep others from loading them again.
#[derive(Params)]
pub struct Absent {
    #[param(flatten)]
    pub selection: Selection,
    /// With `persist`, comment out its line and do not delete it.
    #[param(default = true)]
    pub comment: bool,
}

impl State for Absent {
    type Change = Due;

    fn check(&self, cx: &Context) -> Result<Check<Due>> {
        let (modules, loaded, built_in) =
            (self.selection.modules()?, kernel::loaded(&cx.host)?, kernel::built_in(&cx.host)?);
        let kept = self.selection.persist.then(|| BootList::read(cx)).transpose()?.map(|list| list.names());
        for module in modules.iter().filter(|module| built_in.contains(&module.name)) {
            cx.warn(format!("{} is built into the kernel, and cannot be removed", module.name));
        }
        let due = modules.iter().filter_map(|module @ Module { name, .. }| {
            let removes = cx.differs(&format!("{name} loaded"), loaded.contains(name), false);
            let lists =
                kept.as_ref().is_some_and(|it| cx.differs(&format!("{name} at boot"), it.contains(name), false));
            (removes || lists).then(|| (module.clone(), removes))
        });
        Ok(conclude(&modules, due.collect(), "removed", "removed"))
    }

    fn apply(&self, due: Due, cx: &Context, host: Writer) -> Result<Report> {
        perform(&due, ["remove", "removed", "Removed"], |module, removes| {
            if removes && host.set(module, false)? {
                fail!("it is loaded again");
            } else if self.selection.persist {
                let edit = BootList::read(cx)?.without(&[&module.name], self.comment)?;
                edit.iter().try_for_each(|edit| boot::write(host, edit))?;
            }
            Ok(Vec::new())
        })
    }
}
