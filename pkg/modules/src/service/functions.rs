use zester_host::services::{Action, Enablement};
use zester_pattern::glob;
use zester_state::prelude::*;

use super::control::{Control, is_running};
use super::masked::Mask;

/// As in Salt, some failures are `False` and others are errors. Both fail the job.
fn act(cx: &Scope, control: &Control, action: Action) -> Result<bool> {
    let host = cx.writer()?;
    control.lift_masks(cx, host)?;
    let answers_false = matches!(action, Action::Stop | Action::Disable) || !cx.host.systemd_is_running();
    match control.act(cx, host, action) {
        Err(error) if error.possibly_changed && answers_false => {
            cx.warn(error.message);
            cx.set_retcode(1);
            Ok(false)
        }
        done => done.map(|()| true),
    }
}

/// Starts a service.
#[function("service.start")]
fn start(cx: &Scope, #[param(flatten)] control: Control) -> Result<bool> {
    act(cx, &control, Action::Start)
}

/// Stops a service.
#[function("service.stop")]
fn stop(cx: &Scope, #[param(flatten)] control: Control) -> Result<bool> {
    act(cx, &control, Action::Stop)
}

/// Restarts a service, or starts it.
#[function("service.restart")]
fn restart(cx: &Scope, #[param(flatten)] control: Control) -> Result<bool> {
    act(cx, &control, Action::Restart)
}

/// Has a service read its configuration again.
#[function("service.reload")]
fn reload(cx: &Scope, #[param(flatten)] control: Control) -> Result<bool> {
    act(cx, &control, Action::Reload)
}

/// Reloads a service, or restarts it if it cannot reload.
#[function("service.force_reload")]
fn force_reload(cx: &Scope, #[param(flatten)] control: Control) -> Result<bool> {
    act(cx, &control, Action::ForceReload)
}

/// Makes a service start at boot.
#[function("service.enable", lenient)]
fn enable(cx: &Scope, #[param(flatten)] control: Control) -> Result<bool> {
    act(cx, &control, Action::Enable)
}

/// Keeps a service from starting at boot.
#[function("service.disable", lenient)]
fn disable(cx: &Scope, #[param(flatten)] control: Control) -> Result<bool> {
    act(cx, &control, Action::Disable)
}

/// Masks a unit, so that nothing can start it.
#[function("service.mask", unsupported = "root")]
fn mask(cx: &Scope, #[param(flatten)] mask: Mask) -> Result<bool> {
    mask.set(cx.writer()?, true).map(|()| true)
}

/// Lifts the mask from a unit.
#[function("service.unmask", unsupported = "root")]
fn unmask(cx: &Scope, #[param(flatten)] mask: Mask) -> Result<bool> {
    mask.set(cx.writer()?, false).map(|()| true)
}

/// Whether a unit is masked.
#[function("service.masked", unsupported = "root")]
fn masked(cx: &Context, #[param(flatten)] mask: Mask) -> Result<bool> {
    Ok(cx.host.service_is_masked(&mask.name, mask.runtime)?)
}

/// Whether a service is running. A glob gives a mapping of the services that it matches.
#[function("service.status")]
fn status(
    cx: &Context,
    /// The service, or a glob.
    name: String,
    /// Where systemd is not running: text that the command line of the service's process has.
    sig: Option<String>,
) -> Result<Value> {
    let runs = |name: &str| Ok::<_, Error>(is_running(cx, &cx.host.service(name)?, sig.as_deref()));
    if !name.contains(['*', '?', '[']) {
        return runs(&name).map(Into::into);
    }
    // A template such as `getty@` is no unit.
    let matching = get_all(cx)?.into_iter().filter(|known| glob::matches(&name, known));
    let answers =
        matching.map(|known| Ok((known.clone(), !known.ends_with('@') && !known.contains("@.") && runs(&known)?)));
    answers.collect::<Result<Dict>>().map(Into::into)
}

/// Whether a service starts at boot.
#[function("service.enabled", lenient, unsupported = "root")]
fn enabled(
    cx: &Context,
    /// The service or unit.
    name: String,
) -> Result<bool> {
    Ok(cx.host.service_enablement(&cx.host.service(&name)?)? != Enablement::Disabled)
}

/// Whether a service does not start at boot.
#[function("service.disabled", unsupported = "root")]
fn disabled(
    cx: &Context,
    /// The service or unit.
    name: String,
) -> Result<bool> {
    Ok(!enabled(cx, name)?)
}

/// Whether a service exists.
#[function("service.available")]
fn available(
    cx: &Scope,
    /// The service or unit.
    name: String,
) -> Result<bool> {
    // A unit file that was just written counts, but a preview does not have systemd read it.
    Ok(cx.writer().map_or_else(|_| cx.host.service(&name), |host| host.current_service(&name))?.exists)
}

/// Whether a service does not exist.
#[function("service.missing")]
fn missing(
    cx: &Scope,
    /// The service or unit.
    name: String,
) -> Result<bool> {
    Ok(!available(cx, name)?)
}

/// The names of all services and other units.
#[function("service.get_all", unsupported = "root")]
fn get_all(cx: &Context) -> Result<Vec<String>> {
    Ok(cx.host.init("*")?.names(&cx.host)?)
}

/// Whether systemd is installed but not running.
#[function("service.offline")]
fn offline(cx: &Context) -> Result<bool> {
    Ok(cx.host.systemd_is_offline())
}

/// Has systemd read its unit files again.
#[function("service.systemctl_reload")]
fn systemctl_reload(cx: &Scope) -> Result<bool> {
    cx.writer()?.reload_units()?;
    Ok(true)
}
