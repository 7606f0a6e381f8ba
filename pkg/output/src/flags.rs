//! The output options that every command takes.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use zester_value::{Dict, Value};

use crate::{Format, Options, StateOutput, render_with_status};

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Flags {
    /// The outputter: highstate, nested, json, yaml, txt, raw or quiet
    #[arg(long, alias = "output", value_name = "NAME")]
    pub out: Option<Format>,
    /// Indent JSON and YAML by N spaces; a negative N prints one line
    #[arg(long, alias = "output-indent", value_name = "N", allow_negative_numbers = true)]
    pub out_indent: Option<i32>,
    /// Write to FILE in place of standard output
    #[arg(long, alias = "output-file", value_name = "FILE")]
    pub out_file: Option<PathBuf>,
    /// Add to the end of --out-file
    #[arg(long, alias = "output-file-append", requires = "out_file")]
    pub out_file_append: bool,
    /// Never use colour
    #[arg(long, alias = "no-colour")]
    pub no_color: bool,
    /// Use colour even when the output is not a terminal
    #[arg(long, alias = "force-colour")]
    pub force_color: bool,
    /// How much of each state to show: full, terse, mixed or changes
    #[arg(long, alias = "state_output", value_name = "MODE")]
    pub state_output: Option<StateOutput>,
    /// Whether to show states that succeeded without a change
    #[arg(long, alias = "state_verbose", value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new())]
    pub state_verbose: Option<bool>,
}

impl Flags {
    /// `settings` are the program's raw settings, which the flags override.
    #[expect(clippy::disallowed_methods, reason = "the operator named this file for the output")]
    pub fn printer(&self, settings: &Dict) -> io::Result<Printer> {
        let flag = |name, default| settings.get(name).map_or(default, |value| value.is_true());
        let file = self.out_file.as_ref().map(|path| {
            let append = self.out_file_append;
            let opened =
                File::options().create(true).write(true).append(append).truncate(!append).mode(0o600).open(path);
            opened.map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
        });
        let file = file.transpose()?;
        let wants_color = flag("color", true) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let options = Options {
            color: self.force_color || !self.no_color && wants_color && file.is_none() && io::stdout().is_terminal(),
            indent: self.out_indent.or(setting(settings, "output_indent")?),
            state_output: self.state_output.or(setting(settings, "state_output")?).unwrap_or_default(),
            state_verbose: self
                .state_verbose
                .unwrap_or(flag("state_verbose", true) && !flag("state_output_diff", false)),
            state_profile: flag("state_output_profile", true),
        };
        Ok(Printer { format: self.out.or(setting(settings, "output")?), options, file })
    }
}

fn setting<T: std::str::FromStr<Err: std::fmt::Display>>(settings: &Dict, name: &str) -> io::Result<Option<T>> {
    let parsed = settings.get(name).filter(|value| !value.is_none()).map(|value| value.to_string().parse());
    parsed.transpose().map_err(|error| io::Error::other(format!("the setting `{name}` is invalid: {error}")))
}

pub struct Printer {
    /// The outputter that the user chose, if any.
    pub format: Option<Format>,
    pub options: Options,
    file: Option<File>,
}

impl Printer {
    /// Prints `data` with the chosen outputter, else with `default`. `failed` turns nested output red.
    pub fn print(&self, data: &Value, default: Format, failed: bool) -> io::Result<()> {
        self.write(&render_with_status(data, self.format.unwrap_or(default), &self.options, failed))
    }

    /// Prints text as it is. A reader that has gone, as `head` does, is not an error.
    pub fn write(&self, text: &str) -> io::Result<()> {
        let written = match self.file.as_ref() {
            Some(mut file) => file.write_all(text.as_bytes()),
            None => io::stdout().lock().write_all(text.as_bytes()),
        };
        written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    }
}
