//! What every program shares: its options for settings and logs, and how it ends.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use zester_config::LogSettings;

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Parses the command line, runs the program, and reports its failure.
pub fn main<Cli: clap::Parser>(run: fn(Cli) -> Result<ExitCode, Failure>) -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).take(3).collect();
    let outcome = match &words[..] {
        [flag, kind] if flag == "--generate" => generate(Cli::command(), &kind.to_string_lossy()),
        _ => run(Cli::parse()),
    };
    status(outcome)
}

/// As [`main`], for a program whose arguments follow this one's first.
pub fn stand_in<Cli: clap::Parser>(run: fn(Cli) -> Result<ExitCode, Failure>) -> ExitCode {
    status(run(Cli::parse_from(std::env::args_os().skip(1))))
}

/// Reports a failure.
pub fn status(outcome: Result<ExitCode, Failure>) -> ExitCode {
    outcome.unwrap_or_else(|failure| {
        complain(&failure.to_string());
        ExitCode::FAILURE
    })
}

/// `--generate man`, or a shell's name, prints the program's manual page or its completions.
fn generate(mut command: clap::Command, kind: &str) -> Result<ExitCode, Failure> {
    let (name, mut text) = (command.get_name().to_owned(), Vec::new());
    match kind.parse::<clap_complete::Shell>() {
        Ok(shell) => clap_complete::generate(shell, &mut command, name, &mut text),
        Err(_) if kind == "man" => clap_mangen::Man::new(command).render(&mut text)?,
        Err(_) => return Err("--generate takes man, bash, zsh or fish".into()),
    }
    io::stdout().write_all(&text)?;
    Ok(ExitCode::SUCCESS)
}

/// The function that `--rehearse` puts in this one's place.
pub fn rehearsal_of(function: &str) -> Result<&'static str, String> {
    match function {
        "state.apply" | "state.sls" | "state.highstate" | "state.rehearse" => Ok("state.rehearse"),
        "state.single" | "state.rehearse_single" => Ok("state.rehearse_single"),
        _ => Err(format!(
            "--rehearse is for state.apply, state.sls, state.highstate and single states, and not {function}"
        )),
    }
}

/// Writes a line to standard error. If that is closed, nobody is left to tell.
pub fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "{}", zester_output::escape(message));
}

#[derive(Debug, Clone, clap::Args)]
pub struct CommonFlags {
    /// The folder with the settings [default: /etc/zester, else /etc/salt]
    #[arg(short, long, value_name = "DIR")]
    pub config_dir: Option<PathBuf>,
    /// What to log to standard error: quiet, error, warning, info, debug or trace
    #[arg(short, long, value_name = "LEVEL")]
    pub log_level: Option<String>,
    /// Also log to this file
    #[arg(long, value_name = "FILE")]
    pub log_file: Option<PathBuf>,
    /// What to log to the file
    #[arg(long, value_name = "LEVEL")]
    pub log_file_level: Option<String>,
    /// Log one JSON object on each line
    #[arg(long)]
    pub log_json: bool,
}

impl CommonFlags {
    /// Starts logging, as the settings say unless a flag does, and logs the settings' warnings.
    pub fn start_logging(&self, configured: &LogSettings, warnings: &[String]) -> Result<(), Failure> {
        let chosen = LogSettings {
            level: self.log_level.as_ref().unwrap_or(&configured.level).clone(),
            file: self.log_file.as_ref().or(configured.file.as_ref()).cloned(),
            file_level: self.log_file_level.as_ref().unwrap_or(&configured.file_level).clone(),
        };
        crate::logging::start(&chosen, self.log_json)?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(())
    }
}
