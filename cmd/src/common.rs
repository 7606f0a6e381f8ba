//! What every program shares: its options for settings and logs, and how it ends.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use tracing::level_filters::LevelFilter;
use zester_value::secret::Audience;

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

/// Writes a line to standard error. If that is closed, nobody is left to tell.
pub fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "{}", zester_output::escape(message));
}

/// Standard error, without secrets. Each write is one whole entry.
struct MaskedLog;

impl Write for MaskedLog {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(Audience::Record.mask(&String::from_utf8_lossy(entry)).as_bytes()).map(|()| entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug, Clone, clap::Args)]
pub struct CommonFlags {
    /// The folder with the settings [default: /etc/zester, else /etc/salt]
    #[arg(short, long, value_name = "DIR")]
    pub config_dir: Option<PathBuf>,
    /// What to log to standard error: quiet, error, warning, info, debug or trace
    #[arg(short, long, value_name = "LEVEL")]
    pub log_level: Option<String>,
    /// Log one JSON object on each line
    #[arg(long)]
    pub log_json: bool,
}

impl CommonFlags {
    /// Starts logging, at the settings' level unless a flag gives one, and logs the settings' warnings.
    pub fn start_logging(&self, configured: &str, warnings: &[String]) -> Result<(), Failure> {
        let level = match self.log_level.as_deref().unwrap_or(configured) {
            "quiet" => LevelFilter::OFF,
            "critical" | "error" => LevelFilter::ERROR,
            "warn" | "warning" => LevelFilter::WARN,
            "info" | "profile" => LevelFilter::INFO,
            "debug" => LevelFilter::DEBUG,
            "trace" | "garbage" | "all" => LevelFilter::TRACE,
            other => {
                return Err(
                    format!("the log level `{other}` is not one of quiet, error, warning, info, debug, trace").into()
                );
            }
        };
        let logger = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(|| MaskedLog);
        if self.log_json { logger.json().try_init() } else { logger.try_init() }?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(())
    }
}
