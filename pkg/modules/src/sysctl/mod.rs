//! Kernel parameters.

use std::path::{Path, PathBuf};

use zester_host::files::Attributes;
use zester_host::sysctl::normalised;
use zester_state::prelude::*;

use zester_kit::edit::{Edit, TextFile, close_last_line};

pub const FAMILY: Family = Family {
    states: &[state::<Present>("sysctl.present")],
    functions: &[ASSIGN, GET, PERSIST, SHOW],
    undo: zester_host::sysctl::UNDO,
    rehearsed: Rehearsed::Reading(&["sysctl.get", "sysctl.show"]),
    ..Family::EMPTY
};

/// A parameter's value in the running kernel.
#[function("sysctl.get")]
fn get(cx: &Context, name: String) -> Result<String> {
    Ok(cx.host.sysctl(&name)?)
}

/// Sets a parameter in the running kernel only.
#[function("sysctl.assign")]
fn assign(cx: &Scope, name: String, value: String) -> Result<Dict> {
    cx.writer()?.set_sysctl(&name, &value)?;
    Ok(dict! { &name => cx.host.sysctl(&name)? })
}

/// Every parameter of the running kernel, or those that a file sets.
#[function("sysctl.show")]
fn show(cx: &Context, #[param(default)] config_file: Value) -> Result<Dict> {
    let listing = match config_file.is_true() {
        true => TextFile::read(&cx.host, config_file.to_string())?.text,
        // It fails over parameters that cannot be read, and lists the rest.
        false => cx.host.ask(&zester_host::process::Command::new("sysctl").arg("-a").only_reading())?.stdout.text(),
    };
    let settings = listing.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
    Ok(settings.filter_map(|line| line.split_once('=')).map(|(name, value)| (name.trim(), value.trim())).collect())
}

/// Sets a parameter now and for the next boot: `Updated` or `Already set`.
#[function("sysctl.persist")]
fn persist(cx: &Scope, #[param(flatten)] parameter: Present) -> Result<&'static str> {
    Ok(zester_kit::by_state::enforce(cx, &parameter)?.map_or("Already set", |_| "Updated"))
}

/// Sets a kernel parameter, now and for the next boot.
#[derive(Params)]
pub struct Present {
    /// The parameter, such as `net.ipv4.ip_forward`.
    name: String,
    /// Its value.
    value: Value,
    /// The file that keeps it. The default is Salt's: `/etc/sysctl.d/99-salt.conf`, or `/etc/sysctl.conf` without systemd.
    config: Option<PathBuf>,
}

pub struct Change {
    edit: Option<Edit>,
    assigns: bool,
}

impl Present {
    fn text(&self) -> Result<String> {
        let text: String = zester_state::convert("value", &self.value)?;
        if text.trim().contains('\n') {
            fail!("the value of {} must be a single line", self.name);
        }
        Ok(text.trim().to_owned())
    }

    fn edit(&self, cx: &Context, value: &str) -> Result<Option<Edit>> {
        let has_systemd = Path::new("/run/systemd/system").is_dir();
        let default = if has_systemd { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" };
        let file = TextFile::read(&cx.host, self.config.as_deref().unwrap_or(Path::new(default)))?;
        let (wanted, mut found) = (format!("{} = {value}\n", self.name), None);
        let mut text =
            if file.stat.is_none() { "#\n# Kernel sysctl configuration\n#\n".to_owned() } else { String::new() };
        for line in file.text.split_inclusive('\n') {
            let kept =
                line.split_once('=').filter(|(name, _)| name.trim() == self.name).map(|(_, kept)| normalised(kept));
            text.push_str(if kept.as_ref().is_some_and(|kept| *kept != normalised(value)) { &wanted } else { line });
            found = kept.or(found);
        }
        if found.is_none() {
            close_last_line(&mut text);
            text.push_str(&wanted);
        }
        cx.differs("configured", found, Some(normalised(value)));
        file.edit(&text)
    }
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, value) = (&self.name, self.text()?);
        let running = cx
            .host
            .sysctl(name)
            .map_err(|error| Error::from(error).context(format_args!("Failed to set {name} to {value}")))?;
        let change =
            Change { assigns: cx.differs("running", running, normalised(&value)), edit: self.edit(cx, &value)? };
        if !change.assigns && change.edit.is_none() {
            return Ok(Check::holds(format!("Sysctl value {name} = {value} is already set")));
        }
        Ok(Check::differs(
            change,
            format!("Sysctl option {name} set to be changed to {value}"),
            dict! { name => &self.value },
        ))
    }

    /// The kernel goes first, so that a value which it refuses is not kept for the next boot.
    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        let (name, value) = (&self.name, self.text()?);
        if change.assigns {
            host.set_sysctl(name, &value)?;
        }
        if let Some(edit) = change.edit {
            host.make_parents(&edit.path, Attributes::default())?;
            edit.write(host, Attributes::default())?;
        }
        Ok(Report::new(format!("Updated sysctl value {name} = {value}"), dict! { name => &self.value }))
    }
}
