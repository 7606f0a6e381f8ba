//! The counts below a state run.

use crate::Options;
use crate::highstate::State;
use crate::screen::{Color, Screen};

pub(crate) fn write(screen: &mut Screen, host: &str, states: &[State], options: &Options) {
    let count = |test: &dyn Fn(&State) -> bool| states.iter().filter(|state| test(state)).count();
    let [succeeded, failed, pending] =
        [Some(true), Some(false), None].map(|result| count(&|state| state.result == result));
    let (changed, warned) = (count(&|state| state.changed), count(&|state| !state.warnings.is_empty()));
    let digits = if states.is_empty() { 0 } else { succeeded.max(failed).max(pending).max(warned).to_string().len() };
    let width = "Succeeded: ".len() + digits;
    let row = |label: &str, count: usize| format!("{label}: {count:>0$}", width.saturating_sub(label.len() + 2));
    let rule = "-".repeat(width);

    screen.line(Color::Cyan, &format!("\nSummary for {host}\n{rule}"));
    screen.span(Color::Green, &row("Succeeded", succeeded + pending));
    let notes = [(Color::LightYellow, "unchanged", pending), (Color::Green, "changed", changed)];
    for (index, (color, label, count)) in notes.into_iter().filter(|(.., count)| *count > 0).enumerate() {
        screen.bare(if index == 0 { " (" } else { ", " }).span(color, &format!("{label}={count}"));
    }
    screen.plain(if pending + changed > 0 { ")" } else { "" });
    screen.line(if failed > 0 { Color::Red } else { Color::Cyan }, &row("Failed", failed));
    if warned > 0 {
        screen.line(Color::LightRed, &row("Warnings", warned));
    }
    if let lasting @ 1.. = count(&|state| state.not_revertible) {
        screen.line(Color::LightRed, &row("Not revertible", lasting));
    }
    screen.line(Color::Cyan, &format!("{rule}\nTotal states run: {:>1$}", states.len(), width - 7));
    let fidelity = |word: &str| count(&|state| state.field("rehearsal").get("fidelity").is_some_and(|it| it == word));
    let [real, simulated, predicted] = ["rehearsed", "simulated", "not rehearsed"].map(fidelity);
    if real + simulated + predicted > 0 {
        let line = format!("This was a rehearsal: {real} rehearsed, {simulated} simulated, {predicted} not rehearsed.");
        screen.line(Color::LightYellow, &line);
    }
    if options.state_profile {
        let total = states.iter().filter_map(|state| state.field("duration").as_f64()).fold(0.0, |sum, ms| sum + ms);
        let (time, unit) = if total > 999.0 { (total / 1000.0, "s") } else { (total, "ms") };
        screen.line(Color::Cyan, &format!("Total run time: {time:>0$.3} {unit}", width - 5));
    }
}
