//! An audit as a report of drift: what differs from its declaration, and a count.

use zester_value::Value;

use crate::Options;
use crate::fields::{items, text};
use crate::screen::{Color, Screen};

const STATUSES: [(&str, &str, Color); 4] = [
    ("DRIFT", "drifted", Color::LightYellow),
    ("ERROR", "could not be checked", Color::Red),
    ("NOT_AUDITABLE", "not auditable", Color::Cyan),
    ("PASS", "as declared", Color::Green),
];
const MARGIN: usize = "NOT_AUDITABLE".len();

pub(crate) fn is_report(value: &Value) -> bool {
    value.get("status").is_some() && (value.get("states").is_some() || value.get("errors").is_some())
}

fn details(state: &Value, status: &str) -> Vec<String> {
    let drifted = items(state, "dimensions").into_iter().filter(|it| text(it, "status") == "DRIFT");
    let side = |it: &Value, key| Some(text(it, key)).filter(|side| !side.is_empty()).unwrap_or_else(|| "none".into());
    let line = |it: Value| match [text(&it, "dimension"), side(&it, "observed"), side(&it, "desired")] {
        [dimension, observed, desired] if desired == "as declared" => format!("{dimension}: {observed}"),
        [dimension, observed, desired] => format!("{dimension}: found {observed}, declared {desired}"),
    };
    let reason = matches!(status, "ERROR" | "NOT_AUDITABLE").then(|| text(state, "comment"));
    let warnings = items(state, "warnings").into_iter().map(|warning| format!("warning: {warning}"));
    drifted.map(line).chain(reason).chain(warnings).collect()
}

pub(crate) fn host(screen: &mut Screen, name: &str, report: &Value, options: &Options) {
    let color_of = |status: &str| STATUSES.iter().find(|it| it.0 == status).map_or(Color::Red, |it| it.2);
    let (verdict, states) = (text(report, "status"), items(report, "states"));
    screen.line(color_of(&verdict), &format!("{name}:"));
    let mut row = |label: &str, title: &str, details: &[String]| {
        let mut lines = title.lines().chain(details.iter().flat_map(|detail| detail.lines()));
        screen.indent(2).line(color_of(label), &format!("{label:<MARGIN$} {}", lines.next().unwrap_or_default()));
        lines.for_each(|line| screen.indent(MARGIN + 5).line(color_of(label), line));
    };
    items(report, "warnings").iter().for_each(|warning| row("warning", &warning.to_string(), &[]));
    items(report, "errors").iter().for_each(|error| row("ERROR", &error.to_string(), &[]));
    for state in &states {
        let ([status, id, name, function], details) =
            (["status", "id", "name", "function"].map(|key| text(state, key)), details(state, &text(state, "status")));
        let name = if name == id { String::new() } else { format!(" {name}") };
        if options.state_verbose || status != "PASS" || !details.is_empty() {
            row(&status, &format!("{id} ({function}{name})"), &details);
        }
    }
    let count = |(status, words, _): &(&str, &str, Color)| {
        let count = states.iter().filter(|state| text(state, "status") == *status).count();
        (count > 0 || *status == "DRIFT").then(|| format!("{count} {words}"))
    };
    let counts = match report.get("errors") {
        Some(_) => "the states did not compile, so nothing was checked".to_owned(),
        None => STATUSES.iter().filter_map(count).collect::<Vec<_>>().join(", "),
    };
    screen.line(color_of(&verdict), &format!("Audit of {name}: {counts}"));
}
