use std::path::PathBuf;

use rustix::fs::{major, minor};
use zester_host::files::{Kind, Links};
use zester_host::process::Command;
use zester_kit::files::access::{Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};
use zester_state::prelude::*;

choices!(
    enum Node {
        Character = "c",
        Block = "b",
        Pipe = "p",
    }
);

/// Keeps a device node or a named pipe.
#[derive(Params)]
pub struct Mknod {
    /// The absolute path.
    name: String,
    /// `c` for a character device, `b` for a block device, or `p` for a pipe.
    ntype: Node,
    /// The device's major number.
    #[param(default)]
    major: u32,
    /// The device's minor number.
    #[param(default)]
    minor: u32,
    #[param(flatten)]
    owners: Owners,
    /// The mode.
    #[param(default = Permissions(0o600))]
    mode: Permissions,
}

impl State for Mknod {
    /// The node to make first, if it is missing.
    type Change = (Option<(PathBuf, Command)>, Work);

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let (path, access) = (path::absolute(cx, &self.name)?, self.owners.resolve(cx, Some(self.mode))?);
        let (kind, title, letter) = match self.ntype {
            Node::Character => (Kind::CharacterDevice, "Character device", "c"),
            Node::Block => (Kind::BlockDevice, "Block device", "b"),
            Node::Pipe => (Kind::Fifo, "Fifo pipe", "p"),
        };
        let (name, numbers, found) =
            (path.display(), (kind != Kind::Fifo).then_some([self.major, self.minor]), cx.host.lstat(&path)?);
        cx.differs("exists", found.is_some(), true);
        let (making, work, verb) = match found.map(|found| (found, [major(found.represents), minor(found.represents)]))
        {
            Some((found, _)) if found.kind != kind => {
                fail!("File {name} exists and is not a {}. Refusing to continue", title.to_lowercase())
            }
            Some((_, is @ [major, minor])) if numbers.is_some_and(|wanted| wanted != is) => {
                fail!("{title} {name} exists and has a different major/minor {major}/{minor}. Refusing to continue")
            }
            Some((found, _)) => {
                access.note(cx, &found);
                let Some(work) = access.enforce(&path, &found, Links::NoFollow) else {
                    return Ok(Check::holds(format!("{title} {name} is in the correct state")));
                };
                (None, work, "changed")
            }
            None => {
                let mut work = Work::default();
                work.need_parent(cx, &path, None, |parent| format!("Directory {parent} is not present"))?;
                work.push(Action::SetAttributes(path.clone(), Links::NoFollow, access.attributes()));
                work.changes.insert("new", format!("{title} {name} created."));
                let command = Command::new("mknod").args(["--mode=0", "--"]).arg(&path).arg(letter);
                (Some((path.clone(), command.args(numbers.iter().flatten().map(u32::to_string)))), work, "created")
            }
        };
        Ok(match work.proposed(format!("{title} {name} is set to be {verb}"), format!("{title} {name} {verb}")) {
            Check::Differs(work, preview) => Check::Differs((making, work), preview),
            Check::Holds(report) => Check::Holds(report),
        })
    }

    fn apply(&self, (making, work): Self::Change, _: &Context, host: Writer) -> Result<Report> {
        making.map(|(path, command)| host.guarding(&[path], || host.run(&command)?.checked())).transpose()?;
        work.perform(host)
    }
}
