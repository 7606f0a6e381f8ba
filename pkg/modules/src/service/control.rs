//! What the service states and functions share.

use zester_host::services::{Action, Activity, Service};
use zester_state::prelude::*;
use zester_state::run::is_sensitive;

/// Waiting for one of these to stop would mean waiting for the end of this very job.
const OWN_SERVICES: [&str; 2] = ["zester-minion", "salt-minion"];

#[derive(Params)]
#[params(unsupported = "root", no_effect = "timeout skip_verify")]
pub struct Control {
    /// The service or unit.
    pub name: String,
    /// Only queue the action. That is the default for stopping or restarting the minion itself.
    no_block: Option<bool>,
    /// Unmask the unit first.
    #[param(default)]
    unmask: bool,
    /// Lift a runtime mask first.
    #[param(default)]
    unmask_runtime: bool,
}

/// For a check. If the unit's files have changed, a real run has systemd read them and checks again.
pub fn observe(cx: &Context, name: &str) -> Result<Service> {
    let service = cx.host.service(name)?;
    if service.is_stale {
        cx.found_stale();
    }
    Ok(service)
}

/// For init scripts, `sig` is text to look for in the processes' command lines.
pub fn is_running(cx: &Context, service: &Service, sig: Option<&str>) -> bool {
    match sig.filter(|_| !cx.host.systemd_is_running() && !cx.host.is_rehearsal()) {
        Some(sig) => cx.host.has_process_with(sig),
        None => service.activity == Activity::Running,
    }
}

pub fn not_available(name: &str) -> String {
    format!("The named service {name} is not available")
}

/// What a preview says of a service that an earlier state may yet bring.
pub fn not_present_yet<C>(change: C, name: &str, done: &str) -> Check<C> {
    let comment = format!("Service {name} not present; if created in this state run, it would have been {done}");
    Check::differs(change, comment, dict! { name => done != "stopped" })
}

pub fn cannot_react<C>(function: &str) -> Result<C> {
    fail!("Unable to trigger watch for service.{function}")
}

impl Control {
    /// The masks that are in the way and were asked to be lifted.
    pub fn masks_to_lift(&self, cx: &Context) -> Result<Vec<Action>> {
        let mut actions = Vec::new();
        for (runtime, asked) in [(false, self.unmask), (true, self.unmask_runtime)] {
            if asked && cx.host.systemd_is_running() && cx.host.service_is_masked(&self.name, runtime)? {
                actions.push(Action::Unmask { runtime });
            }
        }
        Ok(actions)
    }

    /// Returns whether there was a mask to lift.
    pub fn lift_masks(&self, cx: &Context, host: Writer) -> Result<bool> {
        let actions = self.masks_to_lift(cx)?;
        actions.iter().try_for_each(|action| self.act(cx, host, *action))?;
        Ok(!actions.is_empty())
    }

    pub fn only_queues(&self, action: Action) -> bool {
        let is_own = OWN_SERVICES.contains(&self.name.trim_end_matches(".service"));
        self.no_block.unwrap_or(is_own && matches!(action, Action::Stop | Action::Restart))
    }

    pub fn act(&self, cx: &Context, host: Writer, action: Action) -> Result<()> {
        let service = host.current_service(&self.name)?;
        let done = host.control_service(&service, action, self.only_queues(action));
        done.map_err(|error| with_log(cx, &service, error))
    }
}

/// systemctl only says that a job failed. The service's own last words say why.
fn with_log(cx: &Context, service: &Service, error: zester_host::Error) -> Error {
    // They may quote its configuration, which a sensitive state may have written.
    let has_secrets =
        cx.frame().is_some_and(|frame| frame.run.plan.steps.iter().any(|step| is_sensitive(step, cx.registry)));
    let may_quote = matches!(error, zester_host::Error::Tool { .. }) && !has_secrets;
    let log = may_quote.then(|| cx.host.service_log(service)).flatten();
    let mut error = Error::from(error);
    error.message.extend(log.map(|log| format!("\n\n{log}")));
    error
}
