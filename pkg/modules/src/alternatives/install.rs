use zester_state::prelude::*;

use super::Group;

/// Offers a program under a shared name.
#[derive(Params)]
pub struct Install {
    /// The shared name, such as `editor`.
    name: String,
    /// The shared link, such as `/usr/bin/editor`.
    link: String,
    /// The program.
    path: String,
    /// In automatic mode, the highest wins.
    priority: i64,
}

impl Install {
    fn changes(&self) -> Dict {
        dict! { "name" => &self.name, "link" => &self.link, "path" => &self.path, "priority" => self.priority }
    }
}

impl State for Install {
    type Change = Group;

    fn check(&self, cx: &Context) -> Result<Check<Group>> {
        let (Self { name, path, priority, .. }, group) = (self, Group::read(cx, &self.name)?);
        if cx.differs("priority", group.priority_of(path), Some(*priority))
            | cx.differs("link", group.link.as_ref(), Some(&self.link))
        {
            let comment = format!("Alternative will be set for {name} to {path} with priority {priority}");
            return Ok(Check::differs(group, comment, self.changes()).foreseeing([Effect::AnyPath]));
        }
        Ok(Check::holds(format!("Alternative {path} for {name} is already registered")))
    }

    fn apply(&self, group: Group, _: &Context, host: Writer) -> Result<Report> {
        let Self { name, link, path, priority } = self;
        group.update(host, Some(link), &["--install", link, name, path, &priority.to_string()])?;
        Ok(Report::new(format!("Alternative for {name} set to path {path} with priority {priority}"), self.changes()))
    }
}

/// Withdraws a program from a shared name.
#[derive(Params)]
pub struct Remove {
    /// The shared name.
    name: String,
    /// The program.
    path: String,
}

impl State for Remove {
    type Change = Group;

    fn check(&self, cx: &Context) -> Result<Check<Group>> {
        let (Self { name, path }, group) = (self, Group::read(cx, &self.name)?);
        if cx.differs("registered", group.priority_of(path).is_some(), false) {
            return Ok(Check::differs(
                group,
                format!("Alternative for {name} will be removed"),
                dict! { "path" => path },
            )
            .foreseeing([Effect::AnyPath]));
        }
        Ok(Check::holds(format!("{path} is not an alternative for {name}")))
    }

    fn apply(&self, group: Group, cx: &Context, host: Writer) -> Result<Report> {
        group.update(host, None, &["--remove", &self.name, &self.path])?;
        let changes = Group::read(cx, &self.name)?.current.unwrap_or_else(|| self.path.clone());
        Ok(Report::new(format!("Alternative for {} removed", self.name), dict! { "path" => changes }))
    }
}
