//! A recipe's report: a line for each resource, with what differs beneath it.

use zester_value::Value;

use crate::fields::{items, text};
use crate::screen::{Color, Screen};

pub fn is_report(value: &Value) -> bool {
    value.get("mode").is_some() && value.get("resources").is_some_and(|resources| resources.as_list().is_some())
}

fn label(resource: &Value) -> (&'static str, Color) {
    let [status, execution, change, disposition] =
        ["status", "execution", "change", "disposition"].map(|key| text(resource, key));
    match (&*status, &*execution, &*change, &*disposition) {
        ("compliant", ..) => ("PASS", Color::Green),
        ("drift", ..) => ("DRIFT", Color::LightYellow),
        ("error", ..) => ("ERROR", Color::Red),
        ("not_auditable", ..) => ("NOT_AUDITABLE", Color::Cyan),
        ("not_applicable", ..) => ("NOT_APPLICABLE", Color::Cyan),
        (_, "failed", ..) => ("FAILED", Color::Red),
        (_, "indeterminate", ..) => ("INDET", Color::Red),
        (.., "skipped_by_condition") => ("skip", Color::Cyan),
        (.., "guard_satisfied") => ("guard", Color::Green),
        (.., "blocked_by_dependency" | "blocked_by_fail_fast") => ("blocked", Color::Cyan),
        _ if resource.get("unknown") == Some(true.into()) => ("?", Color::Cyan),
        (_, _, "changed", _) => ("CHANGED", Color::LightYellow),
        _ => ("ok", Color::Green),
    }
}

fn details(resource: &Value) -> Vec<String> {
    let diff = resource.get("diff").unwrap_or_default();
    let signed = |key, sign| items(&diff, key).into_iter().map(move |line| format!("{sign} {line}"));
    let summary = diff.get("current").map(|current| format!("{current} -> {}", text(&diff, "desired")));
    let drift = items(resource, "details").into_iter();
    let observed = |it: &Value| it.get("observed").filter(|found| !found.is_none()).unwrap_or_else(|| "none".into());
    let drift = drift.map(|it| format!("{}: {} -> {}", text(&it, "dimension"), observed(&it), text(&it, "desired")));
    let doubt = (text(resource, "change") == "possible").then(|| "It possibly changed the host".to_owned());
    let notes = items(resource, "notes").into_iter().map(|note| format!("note: {note}"));
    signed("removed", '-').chain(signed("added", '+')).chain(summary).chain(drift).chain(doubt).chain(notes).collect()
}

pub(crate) fn host(screen: &mut Screen, name: &str, report: &Value, options: &crate::Options) {
    let status = text(report, "status");
    let verdict = if matches!(&*status, "success" | "no_drift") { Color::Green } else { Color::Red };
    screen.line(verdict, &format!("{name}:"));
    let width = if text(report, "mode") == "audit" { "NOT_APPLICABLE".len() } else { "CHANGED".len() };
    let mut row = |color, label: &str, id: String, reason: String, details: Vec<String>| {
        let mut lines = reason.lines();
        let parts = [id.as_str(), lines.next().unwrap_or_default()];
        screen.indent(2).line(color, &format!("{label:<width$} {}", parts.join("  ").trim()));
        lines.chain(details.iter().map(String::as_str)).for_each(|line| screen.indent(width + 3).line(color, line));
    };
    items(report, "warnings")
        .iter()
        .for_each(|warning| row(Color::LightYellow, "warning", String::new(), warning.to_string(), Vec::new()));
    for resource in items(report, "resources") {
        let (label, color) = label(&resource);
        row(
            color,
            label,
            format!("{} ({})", text(&resource, "id"), text(&resource, "type")),
            text(&resource, "reason"),
            details(&resource),
        );
    }
    for reload in items(report, "manager_reloads") {
        row(
            Color::Cyan,
            "systemd",
            format!("daemon-reload {}", text(&reload, "execution").replace("not_run", "is owed")),
            text(&reload, "reason"),
            Vec::new(),
        );
    }
    for handler in items(report, "handlers") {
        let (label, color) = match &*text(&handler, "state") {
            "Indeterminate" => ("INDET", Color::Red),
            "Succeeded" => ("CHANGED", Color::LightYellow),
            _ => ("FAILED", Color::Red),
        };
        row(color, label, format!("{} (handler)", text(&handler, "id")), text(&handler, "reason"), Vec::new());
    }
    for handler in items(report, "handlers_pending") {
        row(Color::Cyan, "pending", format!("{handler} (handler)"), String::new(), Vec::new());
    }
    screen.indent(2).line(verdict, &format!("{}: {status}", text(report, "mode")));
    if let Some(undone) = report.get("revert") {
        crate::highstate::host(screen, name, &undone, options);
    }
}
