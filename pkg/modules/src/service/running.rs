use std::time::Duration;

use zester_host::services::{Action, Activity, Service};
use zester_plan::RequisiteKind;
use zester_state::Mode;
use zester_state::prelude::*;

use super::control::{Control, is_running, not_available, not_present_yet, observe};
use super::enabled;

/// Where units and init scripts are.
const SERVICE_FOLDERS: [&str; 7] = [
    "/etc/systemd",
    "/run/systemd",
    "/lib/systemd",
    "/usr/lib/systemd",
    "/usr/local/lib/systemd",
    "/etc/init.d",
    "/etc/rc.d",
];

/// The arguments that `service.running` and `service.dead` share.
#[derive(Params)]
struct Goal {
    #[param(flatten)]
    control: Control,
    /// Whether it starts at boot. By default that is left as it is.
    enable: Option<bool>,
    /// Where systemd is not running: text that the command line of the service's process has.
    sig: Option<String>,
    /// Wait this long after the action before looking at the service.
    init_delay: Option<Duration>,
    /// Refused, since it is a common slip for `enable`.
    enabled: Option<Value>,
}

pub enum Change {
    Converge { action: Option<Action>, enable: Option<bool> },
    React(Action),
}

impl Goal {
    /// A service that keeps crashing is neither running nor dead.
    fn is_reached(&self, cx: &Context, service: &Service, running: bool) -> bool {
        is_running(cx, service, self.sig.as_deref()) == running && service.activity != Activity::InBetween
    }

    fn check(&self, cx: &Context, running: bool) -> Result<Check<Change>> {
        let name = &self.control.name;
        if self.enabled.is_some() {
            fail!("Service {name} uses non-existent option \"enabled\".  Perhaps \"enable\" option was intended?");
        }
        if cx.host.systemd_is_offline() {
            return Ok(Check::holds("Running in OFFLINE mode. Nothing to do"));
        }
        let service = observe(cx, name)?;
        if !service.exists {
            return self.check_missing(cx, &service, running);
        }
        let differs = !self.is_reached(cx, &service, running);
        cx.note("running", differs, || ((running != differs).into(), running.into()));
        let action = differs.then_some(if running { Action::Start } else { Action::Stop });
        let enable = match self.enable {
            Some(enable) if enabled::differs(cx, &service, enable)? => Some(enable),
            _ => None,
        };
        let comment = match (action, enable) {
            (Some(_), _) => format!("Service {name} is set to {}", if running { "start" } else { "be killed" }),
            (None, Some(enable)) => format!("Service {name} set to be {}", enabled::word(enable)),
            (None, None) if running && !self.control.masks_to_lift(cx)?.is_empty() => {
                format!("Service {name} would be unmasked")
            }
            (None, None) => return Ok(Check::holds(format!("The service {name} is already {}", state_word(running)))),
        };
        Ok(Check::differs(Change::Converge { action, enable }, comment, dict! { name => running || !differs }))
    }

    fn check_missing(&self, cx: &Context, service: &Service, running: bool) -> Result<Check<Change>> {
        let name = &service.name;
        cx.note("running", running, || (false.into(), running.into()));
        let unknown = Change::Converge { action: None, enable: None };
        match cx.mode() {
            Mode::Test if running => Ok(not_present_yet(unknown, name, "started")),
            Mode::Test if may_come(cx) => Ok(not_present_yet(unknown, name, "stopped")),
            _ if running => Err(Error::new(not_available(name))),
            _ => Ok(Check::holds(not_available(name))),
        }
    }

    fn apply(&self, cx: &Context, host: Writer, change: Change, running: bool) -> Result<Report> {
        let name = &self.control.name;
        let unmasked = running && self.control.lift_masks(cx, host)?;
        let (action, enable) = match change {
            Change::Converge { action, enable } => (action, enable),
            Change::React(action) => return self.react(cx, host, action),
        };
        let changes = dict! { name => running || action.is_none() };
        let mut comment = match action {
            Some(action) => self.perform(cx, host, action, running)?,
            None => format!("The service {name} is already {}", state_word(running)),
        };
        let outcome = if action.is_some() { state_word(running) } else { "in the desired state" };
        if let Some(enable) = enable {
            let made_before = if action.is_some() { changes.clone() } else { Dict::new() };
            enabled::switch(cx, host, &self.control, enable).map_err(|error| error.with_changes(made_before))?;
            comment = format!("Service {name} has been {}, and is {outcome}", enabled::word(enable));
        } else if let Some(enable) = self.enable {
            comment = format!("Service {name} is already {}, and is {outcome}", enabled::word(enable));
        }
        if let Some(delay) = self.init_delay.filter(|_| running && action.is_some()) {
            comment += &format!("\nDelayed return for {} seconds", delay.as_secs_f64());
        }
        if unmasked {
            comment += &format!("\nService {name} was unmasked");
        }
        Ok(Report::new(comment, changes))
    }

    /// Acts, and makes sure of the outcome. Returns the comment.
    fn perform(&self, cx: &Context, host: Writer, action: Action, running: bool) -> Result<String> {
        let name = &self.control.name;
        self.control.act(cx, host, action)?;
        std::thread::sleep(self.init_delay.unwrap_or_default());
        if !self.control.only_queues(action) && !self.is_reached(cx, &host.current_service(name)?, running) {
            let failure = Error::new(format!("Service {name} failed to {}", if running { "start" } else { "die" }));
            return Err(Error { possibly_changed: true, ..failure });
        }
        Ok(if running { format!("Started service {name}") } else { format!("Service {name} was killed") })
    }

    fn reaction(&self, action: Action) -> Check<Change> {
        let comment = format!("Service is set to be {}", done(action));
        Check::differs(Change::React(action), comment, dict! { &self.control.name => true })
    }

    fn react(&self, cx: &Context, host: Writer, action: Action) -> Result<Report> {
        let name = &self.control.name;
        let result = self.perform(cx, host, action, action != Action::Stop);
        match result {
            Ok(_) => Ok(Report::new(format!("Service {}", done(action)), dict! { name => true })),
            Err(error) if cx.host.systemd_is_running() => Err(error),
            Err(error) => Err(error
                .context(format!("Failed to {} the service", action.verb()))
                .with_changes(dict! { name => false })),
        }
    }
}

fn state_word(running: bool) -> &'static str {
    if running { "running" } else { "dead" }
}

fn done(action: Action) -> String {
    match action {
        Action::Stop => "stopped".into(),
        Action::ForceReload => "forcefully reloaded".into(),
        _ => format!("{}ed", action.verb()),
    }
}

/// Whether an earlier state of this preview might bring a service.
fn may_come(cx: &Context) -> bool {
    SERVICE_FOLDERS.iter().any(|folder| cx.forecast().may_alter_tree(folder.as_ref()))
}

fn watch_has_fired(cx: &Context) -> bool {
    cx.frame().is_some_and(|frame| {
        let mut watched =
            [RequisiteKind::Watch, RequisiteKind::WatchAny].into_iter().flat_map(|kind| frame.step.targets(kind));
        watched.any(|index| frame.run.outcome(index).is_some_and(|outcome| outcome.changed()))
    })
}

/// Starts a service, and restarts it when a watched state changes.
#[derive(Params)]
#[params(lenient, no_effect = "full_restart")]
pub struct Running {
    #[param(flatten)]
    goal: Goal,
    /// When a watched state changes, reload and do not restart.
    #[param(default)]
    reload: bool,
    /// With `reload`, restart a service that cannot reload.
    #[param(default)]
    force: bool,
}

impl Running {
    fn refreshing(&self) -> Action {
        match (self.reload, self.force) {
            (true, true) => Action::ForceReload,
            (true, false) => Action::Reload,
            (false, _) => Action::Restart,
        }
    }
}

impl State for Running {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.goal.check(cx, true)
    }

    fn apply(&self, change: Change, cx: &Context, host: Writer) -> Result<Report> {
        let stays_as_it_is = matches!(change, Change::Converge { action: None, .. });
        let mut report = self.goal.apply(cx, host, change, true)?;
        // The runner asks for no reaction from a state that changed, and merely enabling it reads no configuration.
        if stays_as_it_is && watch_has_fired(cx) {
            let reaction = self
                .goal
                .react(cx, host, self.refreshing())
                .map_err(|error| error.with_changes(report.changes.clone()))?;
            report.comment = format!("{}\n{}", report.comment, reaction.comment);
        }
        Ok(report)
    }

    fn refresh(&self, host: Writer) -> Result<()> {
        Ok(host.reload_units()?)
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Change>>> {
        let runs = is_running(cx, &observe(cx, &self.goal.control.name)?, self.goal.sig.as_deref());
        Ok(Some(self.goal.reaction(if runs { self.refreshing() } else { Action::Start })))
    }
}

/// Stops a service. One that does not exist counts as stopped.
#[derive(Params)]
#[params(lenient, no_effect = "reload force full_restart")]
pub struct Dead {
    #[param(flatten)]
    goal: Goal,
}

impl State for Dead {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.goal.check(cx, false)
    }

    fn apply(&self, change: Change, cx: &Context, host: Writer) -> Result<Report> {
        self.goal.apply(cx, host, change, false)
    }

    fn refresh(&self, host: Writer) -> Result<()> {
        Ok(host.reload_units()?)
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Change>>> {
        let is_dead = self.goal.is_reached(cx, &observe(cx, &self.goal.control.name)?, false);
        Ok(Some(if is_dead { Check::holds("Service is already stopped") } else { self.goal.reaction(Action::Stop) }))
    }
}
