//! The functions of `zester-run` that need the engine. They run in `zester-call`, which has one.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use clap::Parser;
use zester_config::MasterSettings;
use zester_engine::{Call, on_large_stack};
use zester_output::{Format, Printer};
use zester_value::{Dict, Value, argument};
use zester_wire::Targeting;
use zester_wire::operator::Operator;

use super::{Cli, Function, unavailable};
use crate::common::Failure;

/// As the first argument of `zester-call`, it makes the others those of `zester-run`.
const FLAG: &str = "--for-zester-run";

pub(super) const FUNCTIONS: &[Function] = &[Function {
    name: VALIDATE,
    parameters: &["tgt", "mods", "tgt_type", "saltenv", "pillarenv", "exclude"],
    about: "Validates the states here on the master, with the grains and the pillar of each minion that matches.",
    run: |_| Err(hand_over()),
}];
const VALIDATE: &str = "state.validate";

/// Returns only if it fails.
pub(super) fn hand_over() -> Failure {
    let program = std::env::current_exe().map(|own| own.with_file_name("zester-call"));
    #[expect(clippy::disallowed_methods, reason = "this process becomes another of our programs")]
    let exec = |program| std::process::Command::new(program).arg(FLAG).args(std::env::args_os().skip(1)).exec();
    format!("cannot run zester-call, which this function needs: {}", program.map_or_else(|error| error, exec)).into()
}

/// For `zester-call`. `None` unless `zester-run` has handed over to it.
pub fn take_over() -> Option<Result<ExitCode, Failure>> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|first| first == FLAG)?;
    Some(run(Cli::parse_from([OsString::from("zester-run")].into_iter().chain(words))))
}

fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let settings = MasterSettings::load_for_operator(cli.common.config_dir.as_deref())?;
    cli.common.start_logging(&settings.log.with_only_warnings_shown(), &[])?;
    let (printer, function) = (cli.output.printer(&settings.raw)?, cli.function.unwrap_or_default());
    let (args, kwargs) = argument::split(cli.arguments.iter().map(Into::into).collect());
    let call = Call { function: function.clone(), args, kwargs };
    if function == VALIDATE {
        return validate(&settings, call, &printer);
    }
    let returned = on_large_stack(|| zester_engine::call_runner(&settings, call))?;
    let returned = returned.ok_or_else(|| unavailable(&function))?.map_err(|error| error.message)?;
    printer.print(&returned.value, Format::Nested, returned.retcode != 0)?;
    Ok(u8::from(returned.retcode != 0).into())
}

fn validate(
    settings: &MasterSettings,
    Call { mut args, kwargs, .. }: Call,
    printer: &Printer,
) -> Result<ExitCode, Failure> {
    let target = kwargs.remove("tgt").or_else(|| (!args.is_empty()).then(|| args.remove(0)));
    let target = target.ok_or("state.validate needs a target, such as '*'")?;
    let kind = kwargs.remove("tgt_type").map_or_else(|| "glob".to_owned(), |kind| kind.to_string());
    let minions = Operator::connect(&settings.sock_dir)?.grains(&Targeting::new(target, &kind))?;
    if minions.is_empty() {
        return Err("No minions matched the target.".into());
    }
    let report = |(id, grains): (Value, Value)| {
        let report = match grains.as_dict() {
            Some(grains) => zester_engine::validate_as(settings, &id.to_string(), grains, args.clone(), &kwargs)
                .unwrap_or_else(|error| error.message.into()),
            None => "The master does not know its grains. `saltutil.refresh_pillar` on the minion sends them.".into(),
        };
        (id, report)
    };
    let reports: Dict = on_large_stack(|| minions.iter().map(report).collect())?;
    let has_failed = reports.values().any(|report| report.get("result") != Some(true.into()));
    printer.print(&reports.into(), Format::Validation, has_failed)?;
    Ok(u8::from(has_failed).into())
}
