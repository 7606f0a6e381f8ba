//! States and functions that touch nothing, for trying requisites and connections.

mod check_pillar;
mod configurable;
mod fixed;
mod functions;
mod notification;

use zester_plan::RequisiteKind;
use zester_state::prelude::*;

use fixed::Fixed;

pub const FAMILY: Family = Family {
    states: &[
        state::<check_pillar::CheckPillar>("test.check_pillar"),
        state::<configurable::Configurable>("test.configurable_test_state"),
        state::<Fixed<false, true>>("test.fail_with_changes"),
        state::<Fixed<false, false>>("test.fail_without_changes"),
        state::<Watch>("test.mod_watch"),
        state::<Fixed<true, false>>("test.nop"),
        state::<notification::Notification>("test.show_notification"),
        state::<Fixed<true, true>>("test.succeed_with_changes"),
        state::<Fixed<true, false>>("test.succeed_without_changes"),
    ],
    functions: &[
        zester_state::Function { name: "test.arg_clean", ..functions::ARG },
        zester_state::Function { name: "test.versions", ..functions::VERSIONS_REPORT },
        functions::ARG,
        functions::ARG_REPR,
        functions::ARG_TYPE,
        functions::ATTEMPT,
        functions::ECHO,
        functions::EXCEPTION,
        functions::FALSE,
        functions::KWARG,
        functions::OUTPUTTER,
        functions::PING,
        functions::RAND_SLEEP,
        functions::RETCODE,
        functions::SLEEP,
        functions::TRUE,
        functions::VERSION,
        functions::VERSIONS_INFORMATION,
        functions::VERSIONS_REPORT,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// Reports a change that names the watched states that changed.
#[derive(Params)]
#[params(lenient)]
struct Watch {
    /// Any label.
    #[param(name = "name")]
    _name: Value,
}

impl State for Watch {
    type Change = Pretence;
    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<Pretence>> {
        Ok(Pretence::reaction(cx).unwrap_or_else(|| Check::holds("")))
    }

    fn apply(&self, pretence: Pretence, _: &Context, _: Writer) -> Result<Report> {
        pretence.play()
    }
}

/// What a test state will claim when it is applied.
pub struct Pretence {
    succeeds: bool,
    report: Report,
}

impl Pretence {
    fn new(succeeds: bool, changes: bool, comment: &str) -> Self {
        let pretended =
            || dict! { "testing" => dict! { "old" => "Unchanged", "new" => "Something pretended to change" } };
        Self { succeeds, report: Report::new(comment, if changes { pretended() } else { Dict::new() }) }
    }

    fn previewed_as(self, comment: &str) -> Check<Self> {
        let changes = self.report.changes.clone();
        Check::differs(self, comment, changes)
    }

    fn play(self) -> Result<Report> {
        if self.succeeds {
            Ok(self.report)
        } else {
            Err(Error::new(self.report.comment).with_changes(self.report.changes))
        }
    }

    /// How every test state reacts to a watch: it names the states that changed.
    fn reaction(cx: &Context) -> Option<Check<Self>> {
        let frame = cx.frame()?;
        let changed =
            frame.step.targets(RequisiteKind::Watch).filter(|at| frame.run.outcome(*at).is_some_and(|it| it.changed()));
        let names: Value = changed
            .filter_map(|at| frame.run.public_step(at, cx.registry))
            .map(|step| format!("{}: {}", step.module, step.id))
            .collect();
        let report = Report::new("Watch statement fired.", dict! { "Requisites with changes" => names });
        Some(Self { succeeds: true, report }.previewed_as("Watch statement fired."))
    }
}
