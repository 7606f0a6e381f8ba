//! `zester-run`: jobs, presence and events on the master.

pub mod engine;
mod events;
mod jobs;
mod manage;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use zester_config::MasterSettings;
use zester_fleet::{Answer, Follower, Patience};
use zester_output::{Format, Printer};
use zester_value::{Dict, Value, argument};
use zester_wire::operator::Operator;
use zester_wire::{Call, MinionId, Targeting};

use crate::common::{CommonFlags, Failure};

/// Ask the master about jobs, minions and events
#[derive(Debug, clap::Parser)]
#[command(name = "zester-run", version)]
pub struct Cli {
    /// The function, such as jobs.list_jobs or manage.status
    #[arg(required_unless_present = "doc")]
    function: Option<String>,
    /// Its arguments, by position or as name=value
    arguments: Vec<String>,
    /// Describe the functions, or those whose names start with FUNCTION
    #[arg(short, long, alias = "documentation")]
    doc: bool,
    /// How many seconds to wait for minions
    #[arg(short, long, value_name = "SECONDS")]
    timeout: Option<u32>,
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    output: zester_output::Flags,
}

struct Function {
    name: &'static str,
    parameters: &'static [&'static str],
    about: &'static str,
    run: fn(&mut Runner) -> Result<(), Failure>,
}

const FUNCTIONS: [&[Function]; 4] = [jobs::FUNCTIONS, manage::FUNCTIONS, events::FUNCTIONS, engine::FUNCTIONS];

struct Runner {
    settings: MasterSettings,
    master: Operator,
    printer: Printer,
    /// As typed, by parameter.
    arguments: BTreeMap<&'static str, String>,
    timeout: Duration,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let settings = MasterSettings::load_for_operator(cli.common.config_dir.as_deref())?;
    cli.common.start_logging(&settings.log.with_only_warnings_shown(), &[])?;
    let (printer, name) = (cli.output.printer(&settings.raw)?, cli.function.unwrap_or_default());
    let mut functions = FUNCTIONS.into_iter().flatten();
    if cli.doc {
        let described = functions.filter(|function| function.name.starts_with(&name));
        let entry = |function: &Function| {
            format!("{}({})\n    {}\n", function.name, function.parameters.join(", "), function.about)
        };
        let text: String = described.map(entry).collect();
        if text.is_empty() {
            return Err(format!("No function's name starts with '{name}'. `zester-run --doc` lists them all.").into());
        }
        printer.write(&text)?;
        return Ok(ExitCode::SUCCESS);
    }
    // Any other name may be that of a runner in Python.
    let function = functions.find(|function| function.name == name).ok_or_else(engine::hand_over)?;
    let arguments = function.bind(&cli.arguments)?;
    let timeout = cli.timeout.map_or(settings.timeout, |seconds| Duration::from_secs(seconds.into()));
    let master = Operator::connect(&settings.sock_dir)?;
    (function.run)(&mut Runner { settings, master, printer, arguments, timeout })?;
    Ok(ExitCode::SUCCESS)
}

fn unavailable(name: &str) -> String {
    format!("'{name}' is not available. `zester-run --doc` lists the functions.")
}

impl Function {
    fn bind(&self, words: &[String]) -> Result<BTreeMap<&'static str, String>, Failure> {
        let (mut bound, mut positions) = (BTreeMap::new(), self.parameters.iter());
        for word in words {
            let (parameter, text) = match argument::keyword(word) {
                Some((name, text)) => (self.parameters.iter().find(|parameter| **parameter == name), text),
                None => (positions.next(), word.as_str()),
            };
            if parameter.is_none_or(|parameter| bound.insert(*parameter, text.to_owned()).is_some()) {
                return Err(format!("{}({}) cannot take `{word}`", self.name, self.parameters.join(", ")).into());
            }
        }
        Ok(bound)
    }
}

impl Runner {
    fn text(&self, name: &str) -> Option<&str> {
        self.arguments.get(name).map(String::as_str)
    }

    fn flag(&self, name: &str, default: bool) -> Result<bool, Failure> {
        let parse =
            |text| argument::parse(text).as_bool().ok_or_else(|| format!("`{name}` must be True or False").into());
        self.text(name).map_or(Ok(default), parse)
    }

    fn number<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        self.text(name)
            .map(|text| text.parse().map_err(|_| format!("`{name}` must be a whole number").into()))
            .transpose()
    }

    fn print(&self, data: impl Into<Value>) -> Result<(), Failure> {
        Ok(self.printer.print(&data.into(), Format::Nested, false)?)
    }

    /// Calls `function` on the minions. Gives the answers by minion, and who gave none.
    fn poll(&self, target: Targeting, function: &str) -> Result<(Dict, Vec<MinionId>), Failure> {
        let patience = Patience { timeout: self.timeout, gather_timeout: Duration::ZERO };
        let mut follower = Follower::connect(&self.settings.sock_dir, patience)?;
        let answers = match follower.poll(target, Call::new(function, Vec::new()), &mut ()) {
            Err(zester_fleet::Error::NoMatch | zester_fleet::Error::OnlyUnknown(_)) => BTreeMap::new(),
            answers => answers?,
        };
        let (values, mut silent) = (Dict::new(), Vec::new());
        for (minion, answer) in answers {
            match answer {
                Answer::Returned(returned) => _ = values.insert(&minion, returned.value),
                _ => silent.push(minion),
            }
        }
        Ok((values, silent))
    }
}
