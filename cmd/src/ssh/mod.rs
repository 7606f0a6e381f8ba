//! `zester-ssh`: runs a function on hosts that have no minion.

mod arguments;
mod report;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::ExitCode;

use zester_config::MasterSettings;
use zester_output::{Format, Printer};
use zester_ssh::{Mission, Roster, Selector};
use zester_value::dict;
use zester_wire::Jid;

use crate::common::{Failure, complain};
pub use arguments::Cli;
use report::Report;

const NO_MATCH: u8 = 2;

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let unhidden = cli.typed_secrets().try_for_each(hide_from_process_list);
    let settings = zester_ssh::load_settings(cli.common.config_dir.as_deref(), &cli.options()?)?;
    cli.common.start_logging(&settings.log, &settings.warnings)?;
    if let Err(error) = unhidden {
        tracing::warn!("other users may see the password in the list of processes ({error}): use --askpass");
    }
    let printer = cli.output.printer(&settings.raw)?;
    zester_engine::on_large_stack(|| perform(&cli, settings, printer))?
}

fn perform(cli: &Cli, settings: MasterSettings, printer: Printer) -> Result<ExitCode, Failure> {
    let is_set = |name| settings.raw.get(name).is_some_and(|flag| flag.is_true());
    let mut roster = Roster::load(&settings)?;
    let Some(target) = cli.target.as_deref().filter(|_| !cli.hosts) else {
        printer.print(&dict! { &roster.path => roster.addresses() }.into(), Format::Nested, false)?;
        return Ok(ExitCode::SUCCESS);
    };
    let (task, (expression, kind)) = (cli.task(is_set("raw_shell"))?, cli.kind.of(target));
    let listed = roster.addresses();
    let ids = match (kind == "glob").then(|| roster.admit(target)).flatten() {
        Some(id) => vec![id],
        None => roster.select(&Selector { expression: &expression, kind })?,
    };
    match &ids[..] {
        [] => {
            complain(&format!("No matching targets found in roster {}.", roster.path.display()));
            return Ok(NO_MATCH.into());
        }
        [id] if is_set("ssh_update_roster") && !listed.contains(id) => roster.record(&roster.host(id, &settings)?)?,
        _ => {}
    }
    let jid = cli.jid.clone().unwrap_or_else(Jid::now);
    if is_set("verbose") {
        complain(&format!("Executing job with jid {jid}"));
    }
    let mut report = Report::new(printer, &task, is_set("static"));
    Mission::new(settings.clone(), roster, jid.to_string())?.run(&ids, &task, |id, outcome| report.add(id, outcome))?;
    Ok(report.finish()?.into())
}

/// Overwrites a typed password where other users would read it, in this process's command line.
#[expect(clippy::disallowed_methods, reason = "it writes only to this process's own memory")]
fn hide_from_process_list(secret: &str) -> Result<(), Failure> {
    /// `arg_start` in proc_pid_stat(5), counted from the field after the name.
    const ARGUMENTS_START: usize = 45;
    let status = std::fs::read_to_string("/proc/self/stat")?;
    let start = status.rsplit(')').next().and_then(|fields| fields.split_whitespace().nth(ARGUMENTS_START));
    let mut address: u64 = start.ok_or("the kernel does not say where the arguments are")?.parse()?;
    let memory = File::options().write(true).open("/proc/self/mem")?;
    for word in std::fs::read("/proc/self/cmdline")?.split(|byte| *byte == 0) {
        let before = word.strip_suffix(secret.as_bytes()).filter(|it| it.is_empty() || it.ends_with(b"passwd="));
        if let Some(before) = before {
            memory.write_all_at(&vec![b'*'; secret.len()], address + before.len() as u64)?;
        }
        address += word.len() as u64 + 1;
    }
    Ok(())
}
