//! Tracing a transaction, for what its packages' scripts do to files that the package's own undo does not know.

use std::cell::RefCell;
use std::path::PathBuf;

use super::change::carry_out;
use super::{Options, Transacted, patiently};
use crate::files::Collector;
use crate::process::Command;
use crate::{Result, Writer};

/// The package databases. dpkg's diversions, overrides and alternatives are the scripts' work, and are not here.
const DATABASES: &str = "/var/lib/apt /var/lib/dnf /var/lib/rpm /var/lib/zypp /usr/lib/sysimage";
const OF_DPKG: &str = "available available-new available-old info lock lock-frontend status status-new status-old \
    tmp.ci triggers updates";

impl Writer<'_> {
    pub(super) fn carry_out_recorded(
        &self,
        record: &mut Transacted,
        command: Command,
        options: &Options,
    ) -> Result<()> {
        let (kind, manager) = (record.manager, record.manager.manager());
        let Some(mut tracing) = self.tracing() else { return carry_out(self, manager, command, options) };
        tracing.ignored.extend(DATABASES.split(' ').map(PathBuf::from));
        tracing.ignored.extend(OF_DPKG.split_whitespace().map(|name| PathBuf::from("/var/lib/dpkg").join(name)));
        // A package that is not installed owns nothing.
        let owned = || record.changes.iter().flat_map(|it| kind.paths_of(self, &it.name).unwrap_or_default());
        let mut collector = Collector::within_transaction(*self, tracing);
        collector.leave_to_packages(owned());
        let (collector, command) = (RefCell::new(collector), crate::services::outside_our_unit(command));
        let output = patiently(manager, options, || collector.borrow_mut().run(&command));
        let mut collector = collector.into_inner();
        collector.leave_to_packages(owned());
        record.scripts = collector.finish();
        output?.checked().map(drop)
    }
}
