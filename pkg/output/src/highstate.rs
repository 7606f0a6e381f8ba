//! The results of a state run, state by state.

use std::str::FromStr;

use zester_value::{Dict, Value};

use crate::screen::{Color, Screen};
use crate::{Options, nested, summary};

/// Where values start, after the right-aligned labels.
const MARGIN: usize = 14;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Detail {
    #[default]
    Full,
    Terse,
    /// In full only what failed.
    Mixed,
    /// In full only what failed or changed.
    Changes,
}

/// The `state_output` setting.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StateOutput {
    detail: Detail,
    /// Shows a state's id in place of its name.
    by_id: bool,
}

impl FromStr for StateOutput {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let lower = name.to_lowercase();
        let detail = match lower.strip_suffix("_id").unwrap_or(&lower) {
            "full" => Detail::Full,
            "terse" => Detail::Terse,
            "mixed" => Detail::Mixed,
            "changes" => Detail::Changes,
            _ => {
                return Err(format!(
                    "the state output `{name}` is not full, terse, mixed or changes (with or without _id)"
                ));
            }
        };
        Ok(Self { detail, by_id: lower.ends_with("_id") })
    }
}

/// Whether `returned` is the results of one or more states.
pub fn is_state_run(returned: &Value) -> bool {
    let is_result = |(key, state): (Value, Value)| {
        key.as_str().is_some_and(|key| key.contains("_|-")) && state.get("result").is_some()
    };
    returned.as_dict().is_some_and(|states| !states.is_empty() && states.iter().all(is_result))
}

pub(crate) struct State {
    key: String,
    data: Value,
    /// `None` for a change that a test run would make.
    pub result: Option<bool>,
    pub changed: bool,
    pub not_revertible: bool,
    pub warnings: Vec<Value>,
}

impl State {
    fn new((key, data): (Value, Value)) -> Self {
        let warnings = data.get("warnings").filter(Value::is_true);
        Self {
            key: key.to_string(),
            result: data.get("result").filter(|result| !result.is_none()).map(|result| result.is_true()),
            changed: data.get("changes").is_some_and(|changes| changes.is_true()),
            not_revertible: data.get("not_revertible").is_some_and(|flag| flag.is_true()),
            warnings: warnings.map_or_else(Vec::new, |all| all.to_vec().unwrap_or_else(|| vec![all])),
            data,
        }
    }

    pub fn field(&self, name: &str) -> Value {
        self.data.get(name).unwrap_or_default()
    }

    fn is_clean(&self) -> bool {
        self.result == Some(true) && !self.changed && !self.not_revertible
    }

    fn color(&self) -> Color {
        match self.result {
            Some(false) => Color::Red,
            None => Color::LightYellow,
            Some(true) if self.not_revertible => Color::LightYellow,
            Some(true) if self.changed => Color::Cyan,
            Some(true) => Color::Green,
        }
    }

    /// The id, the name and the function.
    fn title(&self, by_id: bool) -> (&str, &str, String) {
        let (module, rest) = self.key.split_once("_|-").unwrap_or(("", &self.key));
        let (rest, function) = rest.rsplit_once("_|-").unwrap_or((rest, ""));
        let (id, name) = rest.split_once("_|-").unwrap_or((rest, rest));
        (id, if by_id { id } else { name }, format!("{module}.{function}"))
    }

    fn times(&self, options: &Options) -> Option<(Value, String)> {
        let started = self.data.get("start_time").filter(|_| options.state_profile)?;
        Some((started, format!("{} ms", self.field("duration"))))
    }
}

pub(crate) fn host(screen: &mut Screen, host: &str, data: &Value, options: &Options) {
    match (data, data.to_vec()) {
        _ if crate::recipe::is_report(data) => crate::recipe::host(screen, host, data, options),
        (Value::Dict(states), _) if states.is_empty() || is_state_run(data) => run(screen, host, states, options),
        (_, Some(errors)) => {
            screen.line(Color::LightRed, &format!("{host}:"));
            screen.indent(4).line(Color::LightRed, "Data failed to compile:");
            for error in errors {
                screen.line(Color::LightRed, &format!("----------\n    {}", error.to_string().replace('\n', "\n    ")));
            }
        }
        _ => nested::write(screen, &Dict::from_iter([(host, data)]).into(), 0, false),
    }
}

fn run(screen: &mut Screen, host: &str, results: &Dict, options: &Options) {
    let mut states: Vec<State> = results.iter().map(State::new).collect();
    states.sort_by_cached_key(|state| state.field("__run_num__").as_i64());
    let has = |color: &Color| states.iter().any(|state| state.color() == *color);
    screen.line([Color::Red, Color::LightYellow].into_iter().find(has).unwrap_or(Color::Green), &format!("{host}:"));
    for state in states.iter().filter(|state| options.state_verbose || !state.is_clean() || !state.warnings.is_empty())
    {
        let is_terse = match options.state_output.detail {
            Detail::Full => false,
            Detail::Terse => true,
            Detail::Mixed => state.result != Some(false),
            Detail::Changes => state.is_clean(),
        };
        if is_terse {
            terse(screen, state, options)
        } else {
            full(screen, state, options)
        }
        if !state.warnings.is_empty() {
            let text: Vec<_> = state.warnings.iter().map(Value::to_string).collect();
            labelled(screen, Color::LightRed, "Warnings", &text.join("\n"));
        }
    }
    summary::write(screen, host, &states, options);
    if let Some(confirmation) = states.last().and_then(|last| last.data.get("confirmation")) {
        let color = match confirmation.get("confirmed").and_then(|it| it.as_bool()) {
            Some(true) => Color::Green,
            Some(false) => Color::Red,
            None => Color::LightYellow,
        };
        screen.line(color, &crate::fields::text(&confirmation, "comment"));
    }
    if let Some(rollback) = states.last().and_then(|last| last.data.get("rollback")) {
        let color = if rollback.get("whole") == Some(true.into()) { Color::Green } else { Color::Red };
        screen.line(color, &crate::fields::text(&rollback, "comment"));
    }
}

fn labelled(screen: &mut Screen, color: Color, label: &str, text: &str) {
    let text = text.trim().replace('\n', &format!("\n{:MARGIN$}", ""));
    screen.indent(4).line(color, &format!("{label:>8}: {text}"));
}

fn full(screen: &mut Screen, state: &State, options: &Options) {
    let (color, (id, name, function)) = (state.color(), state.title(options.state_output.by_id));
    screen.line(color, "----------");
    labelled(screen, color, "ID", id);
    labelled(screen, color, "Function", &function);
    if name != id {
        labelled(screen, color, "Name", name);
    }
    labelled(screen, color, "Result", &state.field("result").to_string());
    let comment = state.field("comment");
    let lines = comment.to_vec().unwrap_or_else(|| vec![comment]);
    labelled(screen, color, "Comment", &lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
    if let Some((started, duration)) = state.times(options) {
        labelled(screen, color, "Started", &started.to_string());
        labelled(screen, color, "Duration", &duration);
    }
    screen.line(color, "     Changes:   ");
    let changes = state.field("changes");
    match changes.get("ret").filter(|_| changes.get("out") == Some("highstate".into())) {
        // An orchestration's step holds its minions' runs.
        Some(Value::Dict(hosts)) => screen.indented(MARGIN, |screen| {
            hosts.iter().for_each(|(name, results)| host(screen, &name.to_string(), &results, options));
        }),
        _ if state.changed => nested::write(screen, &changes, MARGIN, false),
        _ => {}
    }
    let rehearsal = state.field("rehearsal");
    if let Some(Value::Dict(files)) = rehearsal.get("files") {
        let lines: Vec<_> = files.iter().map(|(path, what)| format!("{path}: {what}")).collect();
        labelled(screen, color, "Files", &lines.join("\n"));
    }
    rehearsal.get("diff").inspect(|diff| labelled(screen, color, "Diff", &diff.to_string()));
}

fn terse(screen: &mut Screen, state: &State, options: &Options) {
    let (_, name, function) = state.title(options.state_output.by_id);
    let result = match state.result {
        Some(false) => "Failed",
        _ if state.not_revertible && state.changed => "Partly not revertible",
        _ if state.not_revertible => "Not revertible",
        None => "Differs",
        Some(true) if state.changed => "Changed",
        Some(true) => "Clean",
    };
    let times = state.times(options).map(|(started, duration)| format!(" - Started: {started} - Duration: {duration}"));
    let name = name.replace('\n', "\n        ");
    let line = format!(" Name: {name} - Function: {function} - Result: {result}{}", times.unwrap_or_default());
    screen.indent(1).line(state.color(), &line);
}
