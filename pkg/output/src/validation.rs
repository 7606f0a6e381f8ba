//! A validation: its gaps, the worst first, and a verdict.

use zester_value::Value;

use crate::fields::{items, text};
use crate::screen::{Color, Screen};

const PLACES_SHOWN: usize = 5;

pub(crate) fn is_report(value: &Value) -> bool {
    value.get("verdict").is_some() && value.get("gaps").is_some()
}

pub(crate) fn host(screen: &mut Screen, name: &str, report: &Value) {
    let color = if report.get("result").is_some_and(|result| result.is_true()) { Color::Green } else { Color::Red };
    screen.line(color, &format!("{name}:"));
    let mut row = |color, label: &str, text: &str| {
        for (index, line) in text.lines().enumerate() {
            screen.indent(2).line(color, &format!("{:<12} {}", if index == 0 { label } else { "" }, line.trim()));
        }
    };
    for gap in items(report, "gaps") {
        let blocks = match gap.get("blocks").and_then(|count| count.as_i64()) {
            None => "whole file".to_owned(),
            Some(1) => "1 state".to_owned(),
            Some(count) => format!("{count} states"),
        };
        row(Color::Red, &blocks, &text(&gap, "what"));
        let places: Vec<_> = items(&gap, "places").iter().map(Value::to_string).collect();
        let (shown, others) = places.split_at(places.len().min(PLACES_SHOWN));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        if !shown.is_empty() {
            row(Color::Cyan, "", &format!("at {}{more}", shown.join(", ")));
        }
        row(Color::Cyan, "", &text(&gap, "advice"));
    }
    items(report, "warnings").iter().for_each(|warning| row(Color::LightYellow, "warning", &warning.to_string()));
    screen.line(color, &text(report, "verdict"));
}
