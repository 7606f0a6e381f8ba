//! Services in a rehearsal: their files are the view's, and whether they run starts from the real host's answer.

use super::{Action, Activity, Service, scripts, systemd};
use crate::process::{Command, split_words, which};
use crate::rehearsal::{Fidelity, Rehearsal};
use crate::{Error, Result, Writer};

pub(super) fn service(rehearsal: &Rehearsal, name: &str) -> Result<Service> {
    let mut service = (rehearsal.real.service)(name)?;
    let has_unit = rehearsal.real.has_systemd && systemd::unit_file(&service.id).is_some();
    service.activity = rehearsal.activities.borrow().get(&service.id).copied().unwrap_or(service.activity);
    service.exists |= has_unit || scripts::installed().contains(name);
    Ok(Service { is_stale: false, ..service })
}

/// `None` for an action that only changes files, and so is taken for real.
pub(super) fn act(host: &Writer, rehearsal: &Rehearsal, service: &Service, action: Action) -> Option<Result<()>> {
    let activity = match action {
        Action::Start | Action::Restart | Action::Reload | Action::ForceReload => Activity::Running,
        Action::Stop => Activity::Stopped,
        Action::Enable | Action::Disable | Action::Mask { .. } | Action::Unmask { .. } => return None,
    };
    host.depart(Fidelity::Simulated, format!("the {} of service {}", action.verb(), service.name));
    let checked = if activity == Activity::Running { check_start(host, rehearsal, service) } else { Ok(()) };
    Some(checked.map(|()| _ = rehearsal.activities.borrow_mut().insert(service.id.clone(), activity)))
}

fn check_start(host: &Writer, rehearsal: &Rehearsal, service: &Service) -> Result<()> {
    if !service.exists {
        return Err(Error::Refused(format!("The named service {} is not available", service.name)));
    }
    if !rehearsal.real.has_systemd || systemd::unit_file(&service.id).is_none() {
        return Ok(());
    }
    if systemd::is_masked(&service.id, false) {
        return Err(Error::Refused(format!("Unit {} is masked.", service.id)));
    }
    if which("systemd-analyze").is_some() {
        host.run(&Command::new("systemd-analyze").args(["verify", "--man=no", "--", &service.id]))?.checked()?;
    }
    configuration_tests(&systemd::unit_text(&service.id))
        .iter()
        .try_for_each(|test| host.run(test)?.checked().map(drop))
}

/// The `ExecStartPre` commands with a `-t`, as nginx has, unless they need more of systemd than a start.
fn configuration_tests(unit: &str) -> Vec<Command> {
    let settings =
        || unit.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.trim(), value.trim()));
    if settings().any(|(name, _)| name.ends_with("User") || name.ends_with("Directory")) {
        return Vec::new();
    }
    let lines: Vec<_> = settings().filter(|(name, _)| *name == "ExecStartPre").map(|(_, line)| line).collect();
    // An empty setting drops those before it.
    let lines = lines.rsplit(|line| line.is_empty()).next().unwrap_or_default();
    let plain = lines.iter().map_while(|line| split_words(line).ok().filter(|_| !line.contains(['$', '%'])));
    let test = |words: Vec<String>| {
        let (program, args) = words.split_first().filter(|(program, _)| program.starts_with('/'))?;
        args.iter().any(|arg| arg == "-t").then(|| Command::new(program).args(args))
    };
    // A later one may rely on what another kind of command has prepared.
    plain.map_while(test).collect()
}
