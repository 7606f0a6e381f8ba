use std::collections::BTreeMap;
use std::path::Path;

use zester_host::files::{Attributes, Content};
use zester_host::process::Command;
use zester_kit::by_state;
use zester_kit::source::{Fetching, Source};
use zester_state::Mode;
use zester_state::prelude::*;

use super::store;

/// Whether each is enabled. The lines are `priority name language`, and perhaps `disabled`.
fn all(cx: &Context) -> Result<BTreeMap<String, bool>> {
    let listing = store::listing(cx, "semodule", &["--list-modules=full"])?;
    let parse =
        |line: &str| Some((line.split_whitespace().nth(1)?.to_owned(), !line.trim_end().ends_with(" disabled")));
    Ok(listing
        .lines()
        .filter(|line| line.starts_with(|first: char| first.is_ascii_digit()))
        .filter_map(parse)
        .collect())
}

fn semodule(verb: &str, name: &str) -> Command {
    Command::new("semodule").arg(format!("--{verb}={name}"))
}

/// A module's file. semodule takes the module's name and language from the file's name.
pub struct Package {
    file_name: String,
    bytes: Vec<u8>,
}

impl Package {
    /// `None` if the store has just this module already.
    fn due(cx: &Context, source: &Source) -> Result<Option<Self>> {
        let file_name = source.file_name().to_owned();
        if !source.url.contains("://")
            && !Path::new(&source.url).exists()
            && cx.forecast().may_create(source.url.as_ref())
        {
            return Ok(Some(Self { file_name, bytes: Vec::new() }));
        }
        let package = Self { bytes: source.fetch_whole(cx, &Fetching::UNVERIFIED, None)?, file_name };
        Ok(cx.differs("installed", package.is_installed(cx)?, true).then_some(package))
    }

    fn name(&self) -> &str {
        self.file_name.split('.').next().unwrap_or_default()
    }

    fn is_installed(&self, cx: &Context) -> Result<bool> {
        if !all(cx)?.contains_key(self.name()) {
            return Ok(false);
        }
        let folder = cx.host.temporary_folder()?;
        let extraction =
            Command::new("semodule").arg("--hll").arg(format!("--extract={}", self.name())).cwd(folder.path());
        cx.host.ask(&extraction.only_reading())?;
        Ok(cx.host.read_if_present(folder.path().join(&self.file_name))?.is_some_and(|found| found == self.bytes))
    }

    fn install(&self, host: Writer) -> Result<()> {
        let folder = host.temporary_folder()?;
        let file = folder.path().join(&self.file_name);
        host.unrecorded(|host| host.write(&file, Content::Bytes(&self.bytes), Attributes::default()))?;
        store::change(host, &Command::new("semodule").arg("--install").arg(file)).map(drop)
    }
}

/// Installs a policy module, unless the store has this very one.
#[derive(Params)]
pub struct Install {
    /// Its `.pp` or `.cil` file, as a path or a `salt://` URL.
    name: Source,
}

impl State for Install {
    type Change = Package;

    fn check(&self, cx: &Context) -> Result<Check<Package>> {
        let name = &self.name;
        Ok(Package::due(cx, name)?.map_or(Check::holds(format!("Module {name} is already installed")), |package| {
            let changes = dict! { package.name() => "installed" };
            Check::differs(package, format!("Module {name} is set to be installed"), changes)
        }))
    }

    fn apply(&self, package: Package, _: &Context, host: Writer) -> Result<Report> {
        package.install(host)?;
        Ok(Report::new(format!("Module {} has been installed", self.name), dict! { package.name() => "installed" }))
    }
}

/// Removes a policy module that was installed locally.
#[derive(Params)]
pub struct Remove {
    /// The module.
    name: String,
}

impl State for Remove {
    type Change = store::Step;

    fn check(&self, cx: &Context) -> Result<Check<store::Step>> {
        let name = &self.name;
        if !cx.differs("installed", all(cx)?.contains_key(name), false) {
            return Ok(Check::holds(format!("Module {name} is not installed")));
        }
        let (preview, done) =
            (format!("Module {name} is set to be removed"), format!("Module {name} has been removed"));
        store::Step::proposed(semodule("remove", name), preview, done, dict! { name => "removed" })
    }

    fn apply(&self, step: store::Step, _: &Context, host: Writer) -> Result<Report> {
        step.perform(host)
    }
}

#[derive(Clone, Copy)]
struct Enabled(bool);

impl FromArg for Enabled {
    fn expected() -> String {
        "Enabled or Disabled".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let words = [("enabled", true), ("disabled", false)];
        let by_word = || words.iter().find(|(word, _)| value.to_string().eq_ignore_ascii_case(word)).map(|it| it.1);
        bool::from_arg(value).or_else(by_word).map(Self)
    }
}

/// Keeps a policy module enabled or disabled.
#[derive(Params)]
#[params(lenient)]
pub struct Module {
    /// The module.
    name: String,
    /// Whether it is in force.
    #[param(default = "Enabled")]
    module_state: Enabled,
    /// Only `any`: semodule has not known versions since its release 2.4.
    #[param(default = "any")]
    version: String,
    /// Install it first, from `source`.
    #[param(default)]
    install: bool,
    /// Remove it.
    #[param(default)]
    remove: bool,
    /// Its `.pp` or `.cil` file. The default is `name`.
    source: Option<Source>,
}

impl State for Module {
    type Change = (Option<Package>, Option<Command>, Report);

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let (name, Enabled(enables)) = (&self.name, self.module_state);
        if self.install && self.remove {
            fail!("Cannot install and remove at the same time");
        } else if self.version != "any" {
            fail!("semodule no longer knows the versions of modules, so 'version' can only be any");
        } else if self.remove {
            return Ok(match (Remove { name: name.clone() }).check(cx)? {
                Check::Holds(report) => Check::Holds(report),
                Check::Differs(store::Step(command, done), preview) => {
                    Check::Differs((None, Some(command), done), preview)
                }
            });
        }
        let source = self.source.clone().unwrap_or_else(|| Source::new(name));
        let package = if self.install { Package::due(cx, &source)? } else { None };
        let is_enabled = match all(cx)?.get(name) {
            Some(is_enabled) => *is_enabled,
            None if package.is_some() => true,
            None if cx.mode() == Mode::Test => !enables,
            None => fail!("Module {name} is not available"),
        };
        let (verb, word) = if enables { ("enable", "Enabled") } else { ("disable", "Disabled") };
        let toggle = cx.differs("enabled", is_enabled, enables).then(|| semodule(verb, name));
        let (preview, done, change) = match (&package, &toggle) {
            (None, None) => return Ok(Check::holds(format!("Module {name} is in the desired state"))),
            (Some(_), _) => ("installed".to_owned(), "installed".to_owned(), "installed"),
            (None, Some(_)) => (format!("toggled to {word}"), format!("set to {word}"), word),
        };
        let done = Report::new(format!("Module {name} has been {done}"), dict! { name => change });
        Ok(Check::differs(
            (package, toggle, done),
            format!("Module {name} is set to be {preview}"),
            dict! { name => change },
        ))
    }

    fn apply(&self, (package, command, done): Self::Change, _: &Context, host: Writer) -> Result<Report> {
        package.iter().try_for_each(|package| package.install(host))?;
        command.iter().try_for_each(|command| store::change(host, command).map(drop)).map(|()| done)
    }
}

/// Every policy module, and whether it is `Enabled`.
#[function("selinux.list_semod")]
fn list_semod(cx: &Context) -> Result<Dict> {
    Ok(all(cx)?
        .into_iter()
        .map(|(name, is_enabled)| (name, dict! { "Enabled" => is_enabled, "Version" => () }))
        .collect())
}

/// One policy module, or an empty mapping.
#[function("selinux.getsemod")]
fn getsemod(cx: &Context, module: String) -> Result<Value> {
    Ok(list_semod(cx)?.get(&module).unwrap_or_else(|| Dict::new().into()))
}

/// Enables or disables a policy module.
#[function("selinux.setsemod")]
fn setsemod(cx: &Scope, module: String, state: Enabled) -> Result<bool> {
    store::change(cx.writer()?, &semodule(if state.0 { "enable" } else { "disable" }, &module)).map(|_| true)
}

/// Installs a policy module, from a path or a `salt://` URL.
#[function("selinux.install_semod")]
fn install_semod(cx: &Scope, module_path: Source) -> Result<bool> {
    by_state::enforce(cx, &Install { name: module_path }).map(|_| true)
}

/// Removes a policy module.
#[function("selinux.remove_semod")]
fn remove_semod(cx: &Scope, module: String) -> Result<bool> {
    store::change(cx.writer()?, &semodule("remove", &module)).map(|_| true)
}
