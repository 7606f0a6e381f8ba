//! A plan's requisites as a drawing.

use zester_plan::{Plan, RequisiteKind, Step};
use zester_sls::High;
use zester_state::prelude::*;
use zester_state::run::Run;

use super::show::{View, answer};
use super::tree::Names;

pub const FAMILY: Family = Family { functions: &[GRAPH, GRAPH_HIGHSTATE], rehearsed: Rehearsed::Yes, ..Family::EMPTY };

choices!(
    enum Format {
        Dot = "dot",
        Mermaid = "mermaid",
    }
);

/// The requisites of the named SLS files, or the top file's. An arrow leads from a state to one that depends on it.
#[function("state.graph", out = "newline_values_only")]
fn graph(
    cx: &Scope,
    #[param(default)] mods: Names,
    #[param(default = Format::Dot)] format: Format,
    #[param(flatten)] view: View,
) -> Result<Value> {
    Ok(answer(cx, view.stage(cx, &mods, High::plan).map(|plan| format.draw(cx, plan).into())))
}

/// The same as `state.graph` without a name.
#[function("state.graph_highstate", out = "newline_values_only")]
fn graph_highstate(
    cx: &Scope,
    #[param(default = Format::Dot)] format: Format,
    #[param(flatten)] view: View,
) -> Result<Value> {
    graph(cx, Names::default(), format, view)
}

impl Format {
    fn draw(self, cx: &Scope, plan: Plan) -> String {
        let run = Run::new(plan);
        let steps = (0..run.plan.steps.len()).filter_map(|at| Some((at, run.public_step(at, cx.registry)?)));
        let mut lines: Vec<_> = steps.map(|(at, step)| self.node(at, &step)).collect();
        for (at, step) in run.plan.steps.iter().enumerate() {
            let written = step.requisites.iter().filter(|requisite| requisite.kind != RequisiteKind::Prerequired);
            lines.extend(written.map(|requisite| self.edge(requisite.target, at, requisite.kind.keyword())));
        }
        let body: String = lines.iter().flat_map(|line| ["\n  ", line]).collect();
        match self {
            Self::Dot => format!("digraph states {{{body}\n}}"),
            Self::Mermaid => format!("flowchart TD{body}"),
        }
    }

    fn node(self, at: usize, step: &Step) -> String {
        let name = (step.name != step.id).then(|| format!("({})", step.name));
        let lines = [step.qualified_function(), step.id.to_string()].into_iter().chain(name);
        let lines: Vec<String> = lines.map(|line| line.trim_end().chars().map(|c| self.escape(c)).collect()).collect();
        match self {
            Self::Dot => format!("s{at} [label=\"{}\"];", lines.join("\\n")),
            Self::Mermaid => format!("s{at}[\"{}\"]", lines.join("<br>")),
        }
    }

    fn escape(self, c: char) -> String {
        match (self, c) {
            _ if c.is_control() => " ".to_owned(),
            (Self::Dot, '"' | '\\') => format!("\\{c}"),
            (Self::Mermaid, '"' | '#' | '<' | '>' | '&' | '`' | '%') => format!("#{};", u32::from(c)),
            _ => c.to_string(),
        }
    }

    fn edge(self, from: usize, to: usize, label: &str) -> String {
        match self {
            Self::Dot => format!("s{from} -> s{to} [label=\"{label}\"];"),
            Self::Mermaid => format!("s{from} -->|{label}| s{to}"),
        }
    }
}
