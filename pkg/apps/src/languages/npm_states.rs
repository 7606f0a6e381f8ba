use zester_kit::arguments::Variables;
use zester_state::prelude::*;

use super::npm::{self, Npm};
use super::tool::{Packages, or_pending, require_name};

/// Who runs npm.
#[derive(Params)]
struct Runner {
    /// The account that runs npm.
    user: Option<String>,
    /// Its environment.
    #[param(default)]
    env: Variables,
}

impl Runner {
    fn npm(&self, folder: Option<&str>, registry: Option<&str>) -> Npm {
        Npm::new(folder, self.user.as_deref(), &self.env, registry)
    }
}

fn changes(before: &Packages, after: &Packages) -> Dict {
    let side = |own: &Packages, other| {
        own.difference(other).map(|(name, version)| format!("{name}@{version}")).collect::<Value>()
    };
    dict! { "old" => side(before, after), "new" => side(after, before) }
}

/// Installs Node.js packages.
#[derive(Params)]
pub struct Installed {
    /// A name with or without `@` and a version, a range or a tag. Or a folder, an archive or a git URL.
    name: String,
    /// Several such, in place of `name`.
    pkgs: Option<Vec<String>>,
    /// A project's folder. Without it, the packages are global.
    dir: Option<String>,
    /// Install them on every run.
    #[param(default)]
    force_reinstall: bool,
    /// Where they come from.
    registry: Option<String>,
    #[param(flatten)]
    runner: Runner,
}

impl Installed {
    fn npm(&self) -> Npm {
        self.runner.npm(self.dir.as_deref(), self.registry.as_deref())
    }

    fn specs(&self) -> &[String] {
        self.pkgs.as_deref().unwrap_or(std::slice::from_ref(&self.name))
    }
}

impl State for Installed {
    type Change = (Vec<String>, Packages);

    fn review(&self, _: &Context) -> Result<()> {
        self.specs().iter().try_for_each(|spec| require_name(spec))
    }

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        self.review(cx)?;
        let (npm, mut missing) = (self.npm(), Vec::new());
        let installed = or_pending(cx, npm.versions(&cx.host))?;
        for spec in self.specs() {
            let is_there = !self.force_reinstall && or_pending(cx, npm.is_satisfied(&cx.host, &installed, spec))?;
            missing.extend(cx.differs(spec, is_there, true).then(|| spec.clone()));
        }
        if missing.is_empty() {
            return Ok(Check::holds(format!("Package(s) '{}' satisfied", self.specs().join(", "))));
        }
        let preview = format!("NPM package(s) '{}' are set to be installed", missing.join(", "));
        let changes = dict! { "old" => List::new(), "new" => missing.clone() };
        Ok(Check::differs((missing, installed), preview, changes).foreseeing([Effect::AnyPath]))
    }

    fn apply(&self, (missing, before): Self::Change, _: &Context, host: Writer) -> Result<Report> {
        let (npm, names) = (self.npm(), missing.join(", "));
        npm.install(host, &missing).map_err(|error| error.context(format_args!("Error installing '{names}'")))?;
        let after = npm.versions(&host)?;
        let changes = if after == before {
            dict! { "old" => List::new(), "new" => missing }
        } else {
            changes(&before, &after)
        };
        Ok(Report::new(format!("Package(s) '{names}' successfully installed"), changes))
    }
}

/// Uninstalls a Node.js package.
#[derive(Params)]
pub struct Removed {
    /// Its name.
    name: String,
    /// A project's folder. Without it, the package is a global one.
    dir: Option<String>,
    #[param(flatten)]
    runner: Runner,
}

impl Removed {
    fn is_there(&self, cx: &Context) -> Result<bool> {
        Ok(self.runner.npm(self.dir.as_deref(), None).versions(&cx.host)?.iter().any(|(name, _)| *name == self.name))
    }
}

impl State for Removed {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        if !cx.differs("installed", or_pending(cx, self.is_there(cx))?, false) {
            return Ok(Check::holds(format!("Package '{}' is not installed", self.name)));
        }
        Ok(Check::differs(
            (),
            format!("Package '{}' is set to be removed", self.name),
            dict! { &self.name => "Removed" },
        ))
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        self.runner.npm(self.dir.as_deref(), None).uninstall(host, &self.name)?;
        if self.is_there(cx)? {
            return Err(Error::new(format_args!("npm left '{}' installed", self.name)).at_verification());
        }
        Ok(Report::new(format!("Package '{}' was successfully removed", self.name), dict! { &self.name => "Removed" }))
    }
}

/// Installs what a project's `package.json` asks for.
#[derive(Params)]
#[params(no_effect = "silent")]
pub struct Bootstrap {
    /// The project's folder.
    name: String,
    #[param(flatten)]
    runner: Runner,
}

impl State for Bootstrap {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        let planned = self.runner.npm(Some(&self.name), None).plan_installation(&cx.host, &[]);
        let is_done = planned.map(|output| {
            let report = npm::report(&output);
            report.as_dict().is_some()
                && !["added", "removed", "changed"].iter().any(|key| report.get(key).is_some_and(|it| it.is_true()))
        });
        let is_to_change = cx.forecast().content(format!("{}/package.json", self.name).as_ref()).is_some();
        if !cx.differs("bootstrapped", or_pending(cx, is_done)? && !is_to_change, true) {
            return Ok(Check::holds("Directory is already bootstrapped"));
        }
        let (preview, changes) =
            (format!("{} is set to be bootstrapped", self.name), dict! { &self.name => "Bootstrapped" });
        Ok(Check::differs((), preview, changes).foreseeing([Effect::Tree(self.name.clone().into())]))
    }

    fn apply(&self, (): (), _: &Context, host: Writer) -> Result<Report> {
        self.runner.npm(Some(&self.name), None).install(host, &[])?;
        Ok(Report::new("Directory was successfully bootstrapped", dict! { &self.name => "Bootstrapped" }))
    }
}

/// Keeps a package out of npm's cache. A revert does not bring it back.
#[derive(Params)]
pub struct CacheCleaned {
    /// The package. With none, all of the cache goes.
    name: Option<String>,
    /// npm needs it to remove all of its cache.
    #[param(default)]
    force: bool,
    #[param(flatten)]
    runner: Runner,
}

impl CacheCleaned {
    fn package(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.is_empty())
    }

    fn changes(&self) -> Dict {
        dict! { self.package().unwrap_or("cache") => "Removed" }
    }
}

impl State for CacheCleaned {
    type Change = String;

    fn check(&self, cx: &Context) -> Result<Check<String>> {
        let keys = or_pending(cx, self.runner.npm(None, None).cached(&cx.host, self.package()))?;
        let name = self.package().unwrap_or("package");
        if !cx.differs("cached", !keys.is_empty(), false) {
            return Ok(Check::holds(format!("No {name} is in the cache")));
        }
        Ok(Check::differs(keys, format!("Cached {name} set to be removed"), self.changes()))
    }

    fn apply(&self, keys: String, _: &Context, host: Writer) -> Result<Report> {
        let keys: Vec<_> = keys.lines().filter(|_| self.package().is_some()).collect();
        self.runner.npm(None, None).clean_cache(host, &keys, self.force)?;
        Ok(Report::new(format!("Cached {} successfully removed", self.package().unwrap_or("data")), self.changes()))
    }
}
