use zester_kit::table::Intent;
use zester_state::prelude::*;

use super::changes::{Jobs, Keeping};
use super::definition::Definition;

/// Keeps a job in the minion's schedule, with these settings and no others.
#[derive(Params)]
#[params(lenient)]
pub struct Present {
    /// The job's name.
    name: String,
    #[param(flatten)]
    job: Definition,
    #[param(flatten)]
    keeping: Keeping,
}

impl State for Present {
    type Change = Intent;

    fn check(&self, cx: &Context) -> Result<Check<Intent>> {
        let (jobs, name) = (Jobs::read(cx)?, &self.name);
        let intent = jobs.define(cx, name, &self.job, &self.keeping)?;
        cx.differs("as declared", intent.is_none(), true);
        Ok(match (intent, jobs.get(name)) {
            (None, _) => Check::holds(format!("Job {name} in correct state")),
            (Some(intent), Some(_)) => intent.into_check(format!("Modifying job {name} in schedule")),
            (Some(intent), None) => intent.into_check(format!("Adding new job {name} to schedule")),
        })
    }

    fn apply(&self, intent: Intent, cx: &Context, host: Writer) -> Result<Report> {
        intent.apply(cx, host)
    }
}

#[derive(Params)]
struct Named {
    /// The job's name.
    name: String,
    #[param(flatten)]
    keeping: Keeping,
}

impl Named {
    /// With `None` the job has to go.
    fn check(&self, cx: &Context, enabled: Option<bool>) -> Result<Check<Intent>> {
        let (jobs, name) = (Jobs::read(cx)?, &self.name);
        let Some(job) = jobs.get(name) else { return Ok(Check::holds(format!("Job {name} not present in schedule"))) };
        cx.differs("enabled", job.get("enabled"), enabled.map(Value::from));
        let (intent, word) = match enabled {
            None => (Some(jobs.delete(name, &self.keeping)?), "Removed"),
            Some(enables) => (jobs.switch(name, enables, &self.keeping)?, if enables { "Enabled" } else { "Disabled" }),
        };
        Ok(match intent {
            Some(intent) => intent.into_check(format!("{word} job {name} from schedule")),
            None => Check::holds(format!("Job {name} in correct state")),
        })
    }
}

macro_rules! named_states {
    ($(#[doc = $doc:literal] $state:ident: $enabled:expr,)+) => {$(
        #[doc = $doc]
        #[derive(Params)]
        #[params(lenient)]
        pub struct $state {
            #[param(flatten)]
            named: Named,
        }

        impl State for $state {
            type Change = Intent;

            fn check(&self, cx: &Context) -> Result<Check<Intent>> {
                self.named.check(cx, $enabled)
            }

            fn apply(&self, intent: Intent, cx: &Context, host: Writer) -> Result<Report> {
                intent.apply(cx, host)
            }
        }
    )+};
}

named_states! {
    /// Keeps a job out of the minion's schedule.
    Absent: None,
    /// Lets a job of the schedule run, if it is there.
    Enabled: Some(true),
    /// Keeps a job of the schedule from running, if it is there.
    Disabled: Some(false),
}
