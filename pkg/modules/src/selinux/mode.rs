use std::path::Path;

use zester_host::Host;
use zester_host::files::{Attributes, Content};
use zester_kit::edit::{Edit, TextFile, close_last_line};
use zester_state::prelude::*;

use super::store::{CONFIG, KERNEL, configured};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Enforcement {
    Enforcing,
    Permissive,
    Disabled,
}

impl FromArg for Enforcement {
    fn expected() -> String {
        "enforcing, permissive or disabled".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        match bool::from_arg(value) {
            Some(enforces) => {
                value.to_string().chars().next().map(|_| if enforces { Self::Enforcing } else { Self::Permissive })
            }
            None => {
                let start = value.as_str()?.to_lowercase();
                [Self::Enforcing, Self::Permissive, Self::Disabled].into_iter().find(|it| it.word().starts_with(&start))
            }
        }
    }
}

impl From<Enforcement> for Value {
    fn from(mode: Enforcement) -> Self {
        format!("{mode:?}").into()
    }
}

impl Enforcement {
    fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn running(host: &Host) -> Result<Self> {
        Ok(match host.read_if_present(Path::new(KERNEL).join("enforce"))?.as_deref() {
            None => Self::Disabled,
            Some([b'0', ..]) => Self::Permissive,
            Some(_) => Self::Enforcing,
        })
    }

    fn configured(file: &TextFile) -> Option<Self> {
        Self::from_arg(&configured(file, "SELINUX")?.into())
    }

    fn edit(self, file: &TextFile) -> Result<Option<Edit>> {
        let (line, is_ours) = (format!("SELINUX={}\n", self.word()), |line: &str| line.trim().starts_with("SELINUX="));
        let mut text: String = file.text.split_inclusive('\n').map(|it| if is_ours(it) { &line } else { it }).collect();
        if !text.lines().any(is_ours) {
            close_last_line(&mut text);
            text += &line;
        }
        file.edit(&text)
    }
}

/// Keeps SELinux's mode, now and for the next boot. Only a boot enables or disables it.
#[derive(Params)]
pub struct Mode {
    /// The mode.
    name: Enforcement,
}

pub struct Change {
    running: Enforcement,
    /// The nearest to the wanted mode that the kernel can come.
    reachable: Enforcement,
    edit: Option<Edit>,
    changes: Dict,
}

impl State for Mode {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (wanted, running, file) =
            (self.name, Enforcement::running(&cx.host)?, TextFile::foreseen(cx, CONFIG, None)?);
        if !file.exists && wanted != running && !cx.forecast().may_create(CONFIG.as_ref()) {
            fail!("{CONFIG} does not exist, so SELinux is not installed");
        }
        let configured = if file.exists { Enforcement::configured(&file) } else { Some(Enforcement::Disabled) };
        let edit = if cx.differs("configured", configured, Some(wanted)) { wanted.edit(&file)? } else { None };
        let reachable = match (running, wanted) {
            (Enforcement::Disabled, _) => running,
            (_, Enforcement::Disabled) => Enforcement::Permissive,
            _ => wanted,
        };
        let switches = cx.differs("running", running, if wanted == Enforcement::Disabled { reachable } else { wanted });
        if !switches && edit.is_none() {
            if running != wanted {
                cx.warn("SELinux is permissive until the next boot");
            }
            return Ok(Check::holds(format!("SELinux is already in {wanted:?} mode")));
        }
        let changes = dict! { "old" => if running == wanted { configured } else { Some(running) }, "new" => wanted };
        let (preview, effect) =
            (format!("SELinux mode is set to be changed to {wanted:?}"), edit.as_ref().map(Edit::effect));
        Ok(Check::differs(Change { running, reachable, edit, changes: changes.clone() }, preview, changes)
            .foreseeing(effect))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        let wanted = self.name;
        change.make(host)?;
        if change.reachable == Enforcement::Disabled && wanted != Enforcement::Disabled {
            let changes = change.edit.iter().map(|_| ("config", wanted)).collect();
            let error = format!("Failed to set SELinux to {wanted:?} mode: it is disabled until the next boot");
            return Err(Error::new(error).with_changes(changes));
        }
        Ok(Report::new(format!("SELinux has been set to {wanted:?} mode"), change.changes))
    }
}

impl Change {
    fn make(&self, host: Writer) -> Result<()> {
        if self.running != self.reachable {
            let flag = if self.reachable == Enforcement::Enforcing { b"1" } else { b"0" };
            host.write(Path::new(KERNEL).join("enforce"), Content::Bytes(flag), Attributes::default())?;
        }
        self.edit.iter().try_for_each(|edit| edit.write(host, Attributes::default()))
    }
}

/// Where the kernel shows SELinux, if that is enabled.
#[function("selinux.selinux_fs_path")]
fn selinux_fs_path(cx: &Context) -> Result<Option<String>> {
    Ok((Enforcement::running(&cx.host)? != Enforcement::Disabled).then(|| KERNEL.to_owned()))
}

/// The running mode: `Enforcing`, `Permissive` or `Disabled`.
#[function("selinux.getenforce")]
fn getenforce(cx: &Context) -> Result<Enforcement> {
    Enforcement::running(&cx.host)
}

/// The mode for the next boot.
#[function("selinux.getconfig")]
fn getconfig(cx: &Context) -> Result<Option<Enforcement>> {
    Ok(Enforcement::configured(&TextFile::read(&cx.host, CONFIG)?))
}

/// Sets the mode, now and for the next boot, and gives the running one.
#[function("selinux.setenforce")]
fn setenforce(cx: &Scope, mode: Enforcement) -> Result<Enforcement> {
    if let Check::Differs(change, _) = (Mode { name: mode }).check(cx)? {
        change.make(cx.writer()?)?;
    }
    getenforce(cx)
}
