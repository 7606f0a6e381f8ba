//! A host's runs as a table, each with its steps beneath it if it has them.

use zester_value::Value;

use crate::fields::{items, text};
use crate::screen::{Color, Screen};

const HEADINGS: [&str; 7] = ["RUN", "TIME (UTC)", "BY", "CHANGED", "FAILED", "STATUS", "REQUEST"];

/// The runs in a return, if that is what it holds.
pub(crate) fn listed(value: &Value) -> Option<Vec<Value>> {
    let runs = value.to_vec().unwrap_or_else(|| vec![value.clone()]);
    runs.iter().all(|run| run.get("id").is_some() && run.get("status").is_some()).then_some(runs)
}

fn time(run: &Value, key: &str) -> String {
    text(run, key).replace('T', " ").replace('Z', "")
}

fn cells(run: &Value) -> [String; 7] {
    let [id, by, changed, failed, status] = ["id", "by", "changed", "failed", "status"].map(|key| text(run, key));
    let request = text(run, "request") + &text(run, "error");
    [id, time(run, "time"), by, changed, failed, status, request].map(|cell| cell.replace(['\n', '\t'], " "))
}

pub(crate) fn host(screen: &mut Screen, name: &str, runs: &[Value]) {
    screen.span(Color::Cyan, name).plain(":");
    if runs.is_empty() {
        return screen.indent(2).plain("No runs.");
    }
    let (headings, rows): (_, Vec<_>) = (HEADINGS.map(str::to_owned), runs.iter().map(cells).collect());
    let width =
        |column: usize| rows.iter().chain([&headings]).map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..HEADINGS.len()).map(width).collect();
    let line = |row: &[String; 7]| {
        let padded =
            row.iter().zip(&widths).map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count()));
        padded.collect::<String>().trim_end().to_owned()
    };
    screen.indent(2).plain(&line(&headings));
    for (run, row) in runs.iter().zip(&rows) {
        let color = match &*text(run, "status") {
            "complete" => Color::Green,
            "reverted" => Color::Cyan,
            "running" | "partly reverted" => Color::LightYellow,
            _ => Color::Red,
        };
        screen.indent(2).line(color, &line(row));
        if run.get("reverted_at").is_some_and(|time| time.is_true()) {
            let (by, at) = (text(run, "reverted_by"), time(run, "reverted_at"));
            let stays =
                run.get("not_revertible").filter(Value::is_true).map(|count| format!("; {count} not revertible"));
            screen.indent(4).line(Color::Cyan, &format!("reverted by {by} at {at}{}", stays.unwrap_or_default()));
        }
        items(run, "steps").iter().for_each(|it| step(screen, it));
    }
    if let Some(hold) = runs.first().and_then(|run| run.get("hold")) {
        screen.indent(2).line(Color::LightYellow, &format!("This host is on hold: {hold}"));
    }
}

fn step(screen: &mut Screen, step: &Value) {
    let status = text(step, "status");
    let color = if status == "not revertible" { Color::LightRed } else { Color::Blue };
    let one_line = |text: String| text.replace('\n', "\\n");
    // An execution function's ID is its call.
    let (function, id) = (text(step, "function") + " ", text(step, "id"));
    screen
        .indent(4)
        .line(color, &one_line(format!("{function}{} ({status})", id.strip_prefix(&function).unwrap_or(&id))));
    for change in items(step, "changes") {
        let kind = Some(text(&change, "kind") + " ").filter(|kind| !matches!(&**kind, "path " | "other "));
        let (name, what) = (text(&change, "name"), text(&change, "change"));
        screen.indent(6).plain(&one_line(format!("{}{name}: {what}", kind.unwrap_or_default())));
    }
    for line in text(step, "diff").lines() {
        screen.indent(8).line(if line.starts_with('-') { Color::Red } else { Color::Green }, line);
    }
}
