use zester_state::Mode;
use zester_state::prelude::*;

use super::Group;

/// Makes a shared name lead to one of its alternatives.
#[derive(Params)]
pub struct Set {
    /// The shared name.
    name: String,
    /// The program.
    path: String,
}

impl State for Set {
    type Change = Group;

    fn check(&self, cx: &Context) -> Result<Check<Group>> {
        let (Self { name, path }, group) = (self, Group::read(cx, &self.name)?);
        if !cx.differs("path", group.current.as_ref(), Some(path)) {
            return Ok(Check::holds(format!("Alternative for {name} already set to {path}")));
        }
        if group.priority_of(path).is_none() && cx.mode() == Mode::Apply {
            fail!("Alternative {path} for {name} doesn't exist");
        }
        Ok(Check::differs(
            group,
            format!("Alternative for {name} will be set to path {path}"),
            dict! { "path" => path },
        )
        .foreseeing([Effect::AnyPath]))
    }

    fn apply(&self, group: Group, _: &Context, host: Writer) -> Result<Report> {
        let Self { name, path } = self;
        group.update(host, None, &["--set", name, path])?;
        Ok(Report::new(format!("Alternative for {name} set to path {path}"), dict! { "path" => path }))
    }
}

/// Lets the highest priority decide where a shared name leads.
#[derive(Params)]
pub struct Auto {
    /// The shared name.
    name: String,
}

impl State for Auto {
    type Change = Group;

    fn check(&self, cx: &Context) -> Result<Check<Group>> {
        let (name, group) = (&self.name, Group::read(cx, &self.name)?);
        if !cx.differs("auto", group.is_auto, true) {
            return Ok(Check::holds(format!("{name} already in auto mode")));
        }
        Ok(Check::differs(group, format!("{name} will be put in auto mode"), dict! { "result" => "auto" })
            .foreseeing([Effect::AnyPath]))
    }

    fn apply(&self, group: Group, _: &Context, host: Writer) -> Result<Report> {
        group.update(host, None, &["--auto", &self.name])?;
        Ok(Report::new(format!("{} was put in auto mode", self.name), dict! { "result" => "auto" }))
    }
}
