use zester_host::services::{self, Action, Activity, Enablement};
use zester_state::Mode;
use zester_state::prelude::*;

use super::parsed;
use crate::service::control::Control;

choices!(
    enum Goal {
        Running = "running",
        Stopped = "stopped",
    }
);
choices!(
    enum Refresh {
        Restart = "restart",
        Reload = "reload",
    }
);

fn observe(cx: &Context, name: &str) -> Result<services::Service> {
    if !cx.host.systemd_is_running() {
        return Err(Error::public("systemd is not running, so services cannot be observed"));
    }
    let service = cx.host.service(name)?;
    if !service.exists {
        cx.differs("unit", "missing", "present");
        fail!("There is no unit {name}");
    }
    Ok(service)
}

fn control(name: &str) -> Result<Control> {
    parsed(&dict! { "name" => name })
}

/// A recipe's `service`. A missing unit fails, even if it should be stopped.
#[derive(Params)]
pub struct Service {
    /// The unit.
    name: String,
    /// Whether it should run.
    state: Option<Goal>,
    /// Whether it should start at boot.
    enabled: Option<bool>,
}

impl Service {
    fn activity_action(&self, cx: &Context, service: &services::Service) -> Result<Option<Action>> {
        let found = if service.activity == Activity::InBetween {
            "changing".to_owned()
        } else {
            format!("{:?}", service.activity).to_lowercase()
        };
        match self.state.filter(|goal| cx.differs("state", found, goal.to_string())) {
            Some(Goal::Running)
                if cx.mode() != Mode::Audit
                    && (cx.host.service_is_masked(&self.name, false)?
                        || cx.host.service_is_masked(&self.name, true)?) =>
            {
                fail!("The unit {} is masked", self.name)
            }
            goal => Ok(goal.map(|goal| if goal == Goal::Running { Action::Start } else { Action::Stop })),
        }
    }

    fn enablement_action(&self, cx: &Context, service: &services::Service) -> Result<Option<Action>> {
        let Some(enabled) = self.enabled else { return Ok(None) };
        let found = cx.host.service_enablement(service)?;
        if found == Enablement::Static {
            fail!("The unit {} is static, so it cannot be enabled or disabled", self.name);
        }
        Ok(cx.differs("enabled", found == Enablement::Enabled, enabled).then_some(if enabled {
            Action::Enable
        } else {
            Action::Disable
        }))
    }
}

impl State for Service {
    type Change = Vec<Action>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Action>>> {
        let service = observe(cx, &self.name)?;
        let mut actions: Vec<_> =
            self.enablement_action(cx, &service)?.into_iter().chain(self.activity_action(cx, &service)?).collect();
        if self.state == Some(Goal::Stopped) {
            actions.reverse();
        }
        let is_stale = cx.mode() == Mode::Audit && cx.differs("manager_reload", service.is_stale, false);
        if actions.is_empty() && !is_stale {
            return Ok(Check::holds(format!("{} is as declared", self.name)));
        }
        let changes = dict! { &self.name => actions.iter().map(|action| action.verb()).collect::<Value>() };
        let comment = if actions.is_empty() { "has unit files that systemd has not read" } else { "would be changed" };
        Ok(Check::differs(actions, format!("{} {comment}", self.name), changes).foreseeing([Effect::AnyPath]))
    }

    fn apply(&self, actions: Vec<Action>, cx: &Context, host: Writer) -> Result<Report> {
        let verbs = |done: &[Action]| done.iter().map(|action| action.verb()).collect::<Vec<_>>();
        for (done, action) in actions.iter().enumerate() {
            control(&self.name)?.act(cx, host, *action).map_err(|error| match done {
                0 => error,
                _ => error.with_changes(dict! { &self.name => verbs(&actions[..done]) }),
            })?;
            if *action == Action::Stop {
                host.forget_service_failure(&observe(cx, &self.name)?)?;
            }
        }
        let verbs = verbs(&actions);
        Ok(Report::new(format!("{}: {}", self.name, verbs.join(", ")), dict! { &self.name => verbs }))
    }
}

/// A recipe's handler: restarts or reloads a service, which must then be active.
#[derive(Params)]
pub struct Handler {
    /// The unit.
    name: String,
    /// What to do.
    action: Refresh,
}

impl State for Handler {
    type Change = ();

    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        observe(cx, &self.name)?;
        Ok(Check::differs(
            (),
            format!("{} would be {}ed", self.name, self.action),
            dict! { &self.name => self.action.to_string() },
        ))
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        let Self { name, action } = self;
        let (control, verb) =
            (control(name)?, if *action == Refresh::Restart { Action::Restart } else { Action::Reload });
        control.act(cx, host, verb)?;
        if control.only_queues(verb) {
            return Ok(Report::new(format!("The {action} of {name} is queued"), dict! { name => action.to_string() }));
        }
        if observe(cx, name)?.activity != Activity::Running {
            return Err(Error::new(format!("{name} is not active after its {action}")).at_verification());
        }
        Ok(Report::new(format!("{name} was {action}ed"), dict! { name => action.to_string() }))
    }
}
