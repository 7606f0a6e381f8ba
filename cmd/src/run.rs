//! `zester-run`: runners on the master.

use std::process::ExitCode;
use std::time::Duration;

use zester_config::MasterSettings;
use zester_engine::{Ran, on_large_stack, run_runner, runners};
use zester_fleet::{Follower, Patience};
use zester_output::{Format, Printer};
use zester_value::{Value, argument};
use zester_wire::Jid;
use zester_wire::operator::{Behalf, Client, Operator, OperatorError, RunnerCall, RunnerEnd, RunnerJob, own_user};

use crate::common::{CommonFlags, Failure, complain};
use crate::login::LoginFlags;

/// Run a function on the master: jobs, minions, events, orchestration
#[derive(Debug, clap::Parser)]
#[command(name = "zester-run", version)]
pub struct Cli {
    /// The function, such as jobs.list_jobs or state.orchestrate
    #[arg(required_unless_present = "doc")]
    function: Option<String>,
    /// Its arguments, by position or as name=value
    #[arg(allow_negative_numbers = true)]
    arguments: Vec<String>,
    /// Describe the functions, or those whose names start with FUNCTION
    #[arg(short, long, alias = "documentation")]
    doc: bool,
    /// How many seconds to wait for minions
    #[arg(short, long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Have the master run it, print the job id and do not wait
    #[arg(long = "async")]
    asynchronous: bool,
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    login: LoginFlags,
    #[command(flatten)]
    output: zester_output::Flags,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let mut settings = MasterSettings::load_for_operator(cli.common.config_dir.as_deref())?;
    cli.common.start_logging(&settings.log.with_only_warnings_shown(), &[])?;
    let (printer, name) = (cli.output.printer(&settings.raw)?, cli.function.unwrap_or_default());
    if cli.doc {
        return describe(&name, &printer);
    }
    settings.timeout = cli.timeout.map_or(settings.timeout, |seconds| Duration::from_secs(seconds.into()));
    let (args, kwargs) = argument::split(cli.arguments.iter().map(Into::into).collect());
    let runner = RunnerCall::new(Client::Runner, &name, args, &kwargs);
    if cli.asynchronous {
        let job = cli.login.connect(&settings)?.run(runner)?;
        printer.write(&format!("Running as job {0}. `zester-run jobs.lookup_jid {0}` shows its return.\n", job.jid))?;
        return Ok(ExitCode::SUCCESS);
    }
    let ran = match cli.login.is_unlimited(&settings) {
        true => run_here(&settings, runner)?,
        false => run_on_master(cli.login.connect(&settings)?, &settings, runner)?,
    };
    show(&ran, &name, &printer)?;
    Ok(u8::from(!ran.end.success).into())
}

fn describe(start: &str, printer: &Printer) -> Result<ExitCode, Failure> {
    let described = runners(Client::Runner).into_iter().filter(|function| function.name.starts_with(start));
    let entries = described.map(|function| {
        let signature = (function.signature)();
        let names: Vec<_> = signature.parameters.iter().filter_map(|it| it.names.first().copied()).collect();
        format!("{}({})\n    {}\n", function.name, names.join(", "), signature.doc.replace('\n', " "))
    });
    let text: String = entries.collect();
    if text.is_empty() {
        return Err(format!("No function's name starts with '{start}'. `zester-run --doc` lists them all.").into());
    }
    printer.write(&text)?;
    Ok(ExitCode::SUCCESS)
}

/// One that only reads is no job, and one that needs no master runs without.
fn run_here(settings: &MasterSettings, runner: RunnerCall) -> Result<Ran, Failure> {
    let user = own_user();
    zester_master::account::become_user(settings)?;
    let only_reads = runners(Client::Runner).iter().any(|it| it.name == runner.call.function && it.only_reads);
    let mut master = match (!only_reads).then(|| Operator::connect(&settings.sock_dir)) {
        None | Some(Err(OperatorError::NotRunning(_))) => None,
        Some(master) => Some(master?),
    };
    let job = match &mut master {
        Some(master) => master.act_for(Behalf { user, job: None }).and_then(|()| master.begin_run(runner))?,
        None => RunnerJob { jid: Jid::now(), user, runner },
    };
    let ran = on_large_stack(|| run_runner(settings, &job))?;
    if ran.can_be_undone {
        complain(&format!("This is job {0}. `zester-run state.revert {0}` undoes it.", job.jid));
    }
    if let Some(Err(error)) = master.map(|master| master.again()?.end_run(job, ran.end.clone())) {
        complain(&format!("The job cache lacks this return: {error}"));
    }
    Ok(ran)
}

fn run_on_master(master: Operator, settings: &MasterSettings, runner: RunnerCall) -> Result<Ran, Failure> {
    let patience = Patience { timeout: settings.timeout, gather_timeout: settings.gather_job_timeout };
    let end = RunnerEnd::within(&Follower::new(master, patience).run_on_master(runner, None)?.1.unwrap_or_default());
    let is_refusal = !end.success && end.value.as_str().is_some();
    Ok(Ran { end, is_refusal, shown_as: None, can_be_undone: false })
}

fn show(Ran { end, is_refusal, shown_as, .. }: &Ran, function: &str, printer: &Printer) -> Result<(), Failure> {
    if *is_refusal {
        return Err(end.value.to_string().into());
    }
    // It has printed as it went.
    if function == "state.event" {
        return Ok(());
    }
    // As in Salt, a runner may name an outputter for its `data`.
    let named = end.value.get("outputter").and_then(|name| name.to_string().parse().ok()).zip(end.value.get("data"));
    let (format, data): (Format, Value) = match named
        .filter(|_| matches!(printer.format, None | Some(Format::Highstate)))
    {
        Some(named) => named,
        None => {
            let returns = end.value.as_dict().into_iter().flat_map(|all| all.values());
            let mut formats = returns.map(|value| Format::for_return(shown_as.as_deref().unwrap_or_default(), &value));
            (formats.find(|format| *format != Format::Nested).unwrap_or_default(), end.value.clone())
        }
    };
    Ok(printer.print(&data, format, !end.success)?)
}
