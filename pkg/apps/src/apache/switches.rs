//! What Debian's `a2enmod` and its kin turn on and off, by links.

use std::path::PathBuf;

use zester_host::process::Command;
use zester_state::prelude::*;
use zester_state::{Arguments, Signature};

pub const MODULE: usize = 0;
pub const SITE: usize = 1;
pub const CONF: usize = 2;

struct Sort {
    noun: &'static str,
    /// In the tools' names.
    short: &'static str,
    folder: &'static str,
    ending: &'static str,
}

const SORTS: [Sort; 3] = [
    Sort { noun: "module", short: "mod", folder: "mods", ending: ".load" },
    Sort { noun: "site", short: "site", folder: "sites", ending: ".conf" },
    Sort { noun: "conf", short: "conf", folder: "conf", ending: ".conf" },
];

impl Sort {
    fn links(&self) -> PathBuf {
        format!("/etc/apache2/{}-enabled", self.folder).into()
    }

    fn is_enabled(&self, cx: &Context, name: &str) -> Result<bool> {
        let bare = name.strip_suffix(".conf").or(name.strip_suffix(self.ending)).unwrap_or(name);
        if bare.contains(['/', '*', '?', '[']) || bare.starts_with('-') {
            fail!("'{name}' is not the name of an Apache {}", self.noun);
        }
        let is_link = |prefix| {
            Ok::<_, Error>(cx.host.lstat(self.links().join(format!("{prefix}{bare}{}", self.ending)))?.is_some())
        };
        Ok(is_link("")? || (self.noun == "site" && is_link("000-")?))
    }

    /// The tool also switches a module's dependencies, and notes who asked.
    fn switch(&self, cx: &Context, host: Writer, name: &str, is_on: bool) -> Result<()> {
        let tool = Command::new(format!("a2{}{}", if is_on { "en" } else { "dis" }, self.short))
            .args(["--quiet", "--force", name]);
        let paths = [self.links(), format!("/var/lib/apache2/{}", self.noun).into()];
        // Without --force it asks before it disables an essential module. With it, it also disables those that depend on one.
        let tool = if is_on || self.noun != "module" { tool } else { self.careful(cx, tool, name)? };
        let output = host.guarding(&paths, || host.run(&tool))?.checked()?;
        if self.is_enabled(cx, name)? != is_on {
            fail!("{} left {name} as it was: {}", output.program, output.stdout.text());
        }
        Ok(())
    }

    fn careful(&self, cx: &Context, tool: Command, name: &str) -> Result<Command> {
        for file in cx.host.list(self.links())? {
            let text = cx.host.read_if_present(self.links().join(&file))?.unwrap_or_default();
            let needs = |line: &str| {
                line.strip_prefix("# Depends:").is_some_and(|all| all.split([' ', ',']).any(|it| it == name))
            };
            if String::from_utf8_lossy(&text).lines().any(needs) {
                fail!("Failed to disable {name} Apache module, since {} depends on it", file.display());
            }
        }
        Ok(tool)
    }

    fn check(&self, cx: &Context, name: &str, is_on: bool) -> Result<Check<Dict>> {
        let (word, sides) = if is_on { ("enabled", [None, Some(name)]) } else { ("disabled", [Some(name), None]) };
        if !cx.differs("enabled", self.is_enabled(cx, name)?, is_on) {
            return Ok(Check::holds(format!("{name} already {word}.")));
        }
        let (changes, comment) = (
            dict! { "old" => sides[0], "new" => sides[1] },
            format!("Apache {} {name} is set to be {word}.", self.noun),
        );
        Ok(Check::differs(changes.clone(), comment, changes).foreseeing([Effect::Tree(self.links())]))
    }

    fn call(&self, cx: &Scope, name: String, is_on: bool) -> Result<Dict> {
        if self.is_enabled(cx, &name)? != is_on {
            self.switch(cx, cx.writer()?, &name, is_on)?;
        }
        let (title, verb) =
            (self.short[..1].to_uppercase() + &self.short[1..], if is_on { "Enable" } else { "Disable" });
        let status = format!("{title} {name} {}d", verb.to_lowercase());
        Ok(dict! { "Name" => format!("Apache2 {verb} {title}"), title => name, "Status" => status })
    }
}

/// Enables an Apache module, site or piece of configuration, on Debian.
#[derive(Params)]
struct On {
    /// Its name.
    name: String,
}

/// Disables an Apache module, site or piece of configuration, on Debian.
#[derive(Params)]
struct Off {
    /// Its name.
    name: String,
}

pub struct Enabled<const SORT: usize>(On);
pub struct Disabled<const SORT: usize>(Off);

impl<const SORT: usize> Params for Enabled<SORT> {
    fn parse(arguments: &mut Arguments) -> Result<Self> {
        On::parse(arguments).map(Self)
    }

    fn signature() -> Signature {
        On::signature()
    }
}

impl<const SORT: usize> Params for Disabled<SORT> {
    fn parse(arguments: &mut Arguments) -> Result<Self> {
        Off::parse(arguments).map(Self)
    }

    fn signature() -> Signature {
        Off::signature()
    }
}

impl<const SORT: usize> State for Enabled<SORT> {
    type Change = Dict;

    fn check(&self, cx: &Context) -> Result<Check<Dict>> {
        SORTS[SORT].check(cx, &self.0.name, true)
    }

    fn apply(&self, changes: Dict, cx: &Context, host: Writer) -> Result<Report> {
        SORTS[SORT].switch(cx, host, &self.0.name, true).map(|()| Report::new("", changes))
    }
}

impl<const SORT: usize> State for Disabled<SORT> {
    type Change = Dict;

    fn check(&self, cx: &Context) -> Result<Check<Dict>> {
        SORTS[SORT].check(cx, &self.0.name, false)
    }

    fn apply(&self, changes: Dict, cx: &Context, host: Writer) -> Result<Report> {
        SORTS[SORT].switch(cx, host, &self.0.name, false).map(|()| Report::new("", changes))
    }
}

/// Whether a module is enabled.
#[function("apache.check_mod_enabled")]
fn check_mod_enabled(cx: &Context, r#mod: String) -> Result<bool> {
    SORTS[MODULE].is_enabled(cx, &r#mod)
}

/// Whether a site is enabled.
#[function("apache.check_site_enabled")]
fn check_site_enabled(cx: &Context, site: String) -> Result<bool> {
    SORTS[SITE].is_enabled(cx, &site)
}

/// Whether a piece of configuration is enabled.
#[function("apache.check_conf_enabled")]
fn check_conf_enabled(cx: &Context, conf: String) -> Result<bool> {
    SORTS[CONF].is_enabled(cx, &conf)
}

/// Enables a module.
#[function("apache.a2enmod")]
fn a2enmod(cx: &Scope, r#mod: String) -> Result<Dict> {
    SORTS[MODULE].call(cx, r#mod, true)
}

/// Disables a module.
#[function("apache.a2dismod")]
fn a2dismod(cx: &Scope, r#mod: String) -> Result<Dict> {
    SORTS[MODULE].call(cx, r#mod, false)
}

/// Enables a site.
#[function("apache.a2ensite")]
fn a2ensite(cx: &Scope, site: String) -> Result<Dict> {
    SORTS[SITE].call(cx, site, true)
}

/// Disables a site.
#[function("apache.a2dissite")]
fn a2dissite(cx: &Scope, site: String) -> Result<Dict> {
    SORTS[SITE].call(cx, site, false)
}

/// Enables a piece of configuration.
#[function("apache.a2enconf")]
fn a2enconf(cx: &Scope, conf: String) -> Result<Dict> {
    SORTS[CONF].call(cx, conf, true)
}

/// Disables a piece of configuration.
#[function("apache.a2disconf")]
fn a2disconf(cx: &Scope, conf: String) -> Result<Dict> {
    SORTS[CONF].call(cx, conf, false)
}
