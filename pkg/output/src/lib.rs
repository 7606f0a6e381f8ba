//! Results as Salt's outputters print them. Text from a minion never reaches the terminal as control codes.

mod audit;
mod fields;
mod flags;
mod highstate;
mod nested;
mod recipe;
mod runs;
mod screen;
mod summary;
mod validation;

use std::str::FromStr;

use zester_value::{Value, dict, json, yaml};

pub use flags::{Flags, Printer};
pub use highstate::{StateOutput, is_state_run};
pub use screen::{Color, escape};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    /// State results. Other data falls back to `Nested`.
    Highstate,
    /// A host's runs, as a table. It falls back in the same way, as do `Audit` and `Validation`.
    Runs,
    Audit,
    Validation,
    #[default]
    Nested,
    Json,
    Yaml,
    Txt,
    /// Each value on a line of its own, without the minions' names.
    Values,
    Raw,
    Quiet,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Ok(match name {
            "highstate" => Self::Highstate,
            "nested" => Self::Nested,
            "json" => Self::Json,
            "yaml" => Self::Yaml,
            "txt" | "text" => Self::Txt,
            "newline_values_only" => Self::Values,
            "raw" => Self::Raw,
            "quiet" => Self::Quiet,
            _ => {
                return Err(format!(
                    "the outputter `{name}` is not one of highstate, nested, json, yaml, txt, newline_values_only, raw, quiet"
                ));
            }
        })
    }
}

impl Format {
    /// The outputter for what `function` returned, when the user names none.
    pub fn for_return(function: &str, returned: &Value) -> Self {
        const RUNS: [&str; 9] = ["apply", "highstate", "sls", "sls_id", "single", "top", "high", "test", "revert"];
        let runs_states = function.strip_prefix("state.").is_some_and(|name| RUNS.contains(&name));
        if runs_states || is_state_run(returned) || recipe::is_report(returned) {
            Self::Highstate
        } else if matches!(function, "state.runs" | "state.history" | "state.show_run") {
            Self::Runs
        } else if function == "state.audit" {
            Self::Audit
        } else if validation::is_report(returned) {
            Self::Validation
        } else {
            Self::Nested
        }
    }
}

#[derive(Debug, Clone)]
pub struct Options {
    pub color: bool,
    /// For JSON and YAML. A negative one puts everything on one line.
    pub indent: Option<i32>,
    pub state_output: StateOutput,
    /// Whether to show states that succeeded without a change.
    pub state_verbose: bool,
    /// Whether to show times.
    pub state_profile: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            color: false,
            indent: None,
            state_output: StateOutput::default(),
            state_verbose: true,
            state_profile: true,
        }
    }
}

/// `data` has a key for each minion, or `local`. The text ends with a newline unless it is empty.
pub fn render(data: &Value, format: Format, options: &Options) -> String {
    render_with_status(data, format, options, false)
}

fn render_with_status(data: &Value, format: Format, options: &Options, failed: bool) -> String {
    let mut screen = screen::Screen::new(options.color);
    match (format, data.as_dict()) {
        (Format::Highstate, Some(hosts)) => {
            hosts.iter().for_each(|(host, data)| highstate::host(&mut screen, &host.to_string(), &data, options));
        }
        (Format::Runs | Format::Audit | Format::Validation, Some(hosts)) => {
            for (host, value) in hosts.iter() {
                match (format, runs::listed(&value)) {
                    (Format::Runs, Some(listed)) => runs::host(&mut screen, &host.to_string(), &listed),
                    _ if validation::is_report(&value) => validation::host(&mut screen, &host.to_string(), &value),
                    _ if audit::is_report(&value) => audit::host(&mut screen, &host.to_string(), &value, options),
                    _ => nested::write(&mut screen, &dict! { host => value }.into(), 0, failed),
                }
            }
        }
        (Format::Highstate | Format::Runs | Format::Audit | Format::Validation | Format::Nested, _) => {
            nested::write(&mut screen, data, 0, failed)
        }
        (Format::Json, _) => return json_text(data, options.indent),
        (Format::Yaml, _) => return yaml_text(data, options.indent),
        (Format::Txt, Some(hosts)) => {
            for (host, value) in hosts.iter() {
                value.to_string().lines().for_each(|line| screen.plain(&format!("{host}: {line}")));
            }
        }
        (Format::Values, Some(hosts)) => {
            let values = hosts.values().flat_map(|value| value.to_vec().unwrap_or_else(|| vec![value]));
            values.for_each(|value| value.to_string().lines().for_each(|line| screen.plain(line)));
        }
        (Format::Txt | Format::Values | Format::Raw, _) => screen.plain(&data.to_string()),
        (Format::Quiet, _) => {}
    }
    screen.finish()
}

fn json_text(data: &Value, indent: Option<i32>) -> String {
    let indent = usize::try_from(indent.unwrap_or(4)).ok();
    let options = json::DumpOptions { indent, ensure_ascii: false, repr_fallback: true, ..Default::default() };
    let text = json::dump(data, &options).or_else(|error| json::dump(&unprintable(data, error), &options));
    screen::escape_with(text.unwrap_or_default(), |code| format!("\\u{code:04x}")) + "\n"
}

fn yaml_text(data: &Value, indent: Option<i32>) -> String {
    let options = match indent.unwrap_or(2) {
        ..0 => yaml::DumpOptions { width: -1, ..yaml::DumpOptions::flow() },
        indent => yaml::DumpOptions { indent, ..yaml::DumpOptions::block() },
    };
    let text = yaml::dump(data, &options).or_else(|error| yaml::dump(&unprintable(data, error), &options));
    escape(&text.unwrap_or_default())
}

/// Stands in for data that a format cannot hold, such as a list that contains itself.
fn unprintable(data: &Value, error: impl ToString) -> Value {
    dict! { "error" => error.to_string(), "data" => data.to_string() }.into()
}

#[cfg(test)]
mod tests;
