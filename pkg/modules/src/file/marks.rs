//! What a file has beside its content, owner and mode: the flags of `chattr`, and its SELinux context.

use std::path::{Path, PathBuf};

use zester_host::files::{Flags, Links};
use zester_kit::files::work::Work;
use zester_state::prelude::*;

use crate::selinux::labels::Wanted;

pub struct Letters(pub Flags);

impl FromArg for Letters {
    fn expected() -> String {
        "letters out of aAcCdDeijPsStTu".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        Flags::from_letters(&Vec::<String>::from_arg(value)?.concat()).map(Self)
    }
}

#[derive(Params)]
pub struct Marks {
    /// All the attributes that `lsattr` is to show, such as `i` for immutable.
    attrs: Option<Letters>,
    /// Parts of its SELinux context. The policy gets a rule that keeps them.
    selinux: Option<Wanted>,
}

/// The work on a file, and the marks that it has afterwards.
pub struct Marking {
    work: Work,
    path: PathBuf,
    links: Links,
    /// As found, and as wanted.
    flags: Option<(Flags, Flags)>,
    /// If it differs.
    context: Option<Wanted>,
}

impl Marks {
    /// Adds the marks to what `check` says of the rest of the file.
    pub fn added_to(&self, cx: &Context, path: &Path, links: Links, check: Check<Work>) -> Result<Check<Marking>> {
        let (mut flags, done, foreseen) = (None, Dict::new(), Dict::new());
        if let Some(Letters(given)) = self.attrs {
            let found = cx.host.flags(path, links)?;
            let wanted = given.without(Flags::EXTENTS).with(found.within(Flags::EXTENTS));
            if cx.differs("attrs", found.letters(), wanted.letters()) {
                done.insert("attrs", dict! { "old" => found.letters(), "new" => given.letters() });
                foreseen.insert("attrs", given.letters());
            }
            flags = Some((found, wanted));
        }
        let relabelling = self.selinux.as_ref().map(|wanted| wanted.changes(cx, path, links)).transpose()?.flatten();
        let context = self.selinux.clone().filter(|_| relabelling.is_some());
        for changes in [&done, &foreseen] {
            changes.extend(relabelling.clone().map(|change| ("selinux".into(), change.into())));
        }
        let name = path.display();
        let check = match check {
            Check::Holds(_) if !done.is_empty() => Work::default()
                .proposed(format!("The file {name} is set to be changed"), format!("File {name} updated")),
            check => check,
        };
        Ok(match check {
            Check::Holds(report) => Check::Holds(report),
            Check::Differs(mut work, mut preview) => {
                preview.changes = preview.changes.shallow_copy();
                work.changes.extend(done.iter());
                preview.changes.extend(foreseen.iter());
                work.is_cosmetic &= done.is_empty();
                preview.is_cosmetic = work.is_cosmetic;
                Check::Differs(Marking { work, path: path.to_owned(), links, flags, context }, preview)
            }
        })
    }
}

impl Marking {
    pub fn perform(self, cx: &Context, host: Writer) -> Result<Report> {
        let Self { work, path, links, flags, context } = self;
        let is_touched = !work.actions.is_empty() || context.is_some();
        let perform = || {
            let report = work.perform(host)?;
            if let Err(error) = context.map(|wanted| wanted.set(cx, host, (&path, links), true)).transpose() {
                _ = (report.changes.remove("selinux"), report.changes.remove("attrs"));
                return Err(error.with_changes(report.changes));
            }
            Ok(report)
        };
        let Some((found, wanted)) = flags else { return perform() };
        // New content is a new inode, so all flags are lifted: a revert then gives them to the file that it puts back.
        let lifts = is_touched && found.without(Flags::EXTENTS) != Flags::default();
        if lifts {
            host.set_flags(&path, links, found.within(Flags::NO_COPY_ON_WRITE))?;
        }
        match perform() {
            Ok(report) => match host.set_flags(&path, links, wanted) {
                Ok(()) => Ok(report),
                Err(error) => {
                    report.changes.remove("attrs");
                    let failed = format!("Failed to change attributes to {}", wanted.letters());
                    let protected = if lifts { host.set_flags(&path, links, found) } else { Ok(()) };
                    Err(Error::from(protected.err().unwrap_or(error)).context(failed).with_changes(report.changes))
                }
            },
            Err(error) if lifts => host.set_flags(&path, links, found).map_err(Error::from).and(Err(error)),
            Err(error) => Err(error),
        }
    }
}
