//! `zester-run`: runners on the master. It hands over to `zester-call`, which has the engine.

pub mod handed_over;

use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use crate::common::{CommonFlags, Failure};
use crate::login::LoginFlags;

/// As the first argument of `zester-call`, it makes the others those of `zester-run`.
pub const FLAG: &str = "--for-zester-run";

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

/// Returns only if it fails.
pub fn run(_: Cli) -> Result<ExitCode, Failure> {
    let program = std::env::current_exe().map(|own| own.with_file_name(zester_wire::worker::PROGRAM));
    #[expect(clippy::disallowed_methods, reason = "this process becomes another of our programs")]
    let exec = |program| std::process::Command::new(program).arg(FLAG).args(std::env::args_os().skip(1)).exec();
    Err(format!("cannot run zester-call, which this program needs: {}", program.map_or_else(|error| error, exec))
        .into())
}
