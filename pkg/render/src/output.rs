//! Rendered text, and where each piece of it came from.

use std::sync::{Arc, OnceLock};

use crate::error::{Error, Link, Place};
use crate::fault::Result;
use crate::limits::check_text;
use crate::syntax::ast::Template;
use crate::wording::Wording;

#[derive(Default)]
pub struct Output {
    pub text: String,
    /// Set after `extends`, when a template's own text no longer counts.
    pub muted: bool,
    /// Kept only for text that will be parsed.
    trace: Option<Trace>,
}

#[derive(Default)]
struct Trace {
    files: Vec<File>,
    current: usize,
    marks: Vec<Mark>,
    /// The offset of each line of the output, found at the first look-up.
    line_starts: OnceLock<Vec<usize>>,
}

/// One visit to a template.
struct File {
    template: Arc<Template>,
    /// The visit and the line that included it.
    from: Option<(usize, u32)>,
}

struct Mark {
    offset: u32,
    file: u32,
    line: u32,
    /// Text copied from the template, whose lines follow the template's. An expression stays on its line.
    is_literal: bool,
}

/// Where a line of output was written.
pub struct Origin<'a> {
    trace: &'a Trace,
    file: usize,
    line: u32,
    pub is_literal: bool,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Output {
    pub fn traced(template: &Arc<Template>) -> Self {
        let files = vec![File { template: template.clone(), from: None }];
        Self { trace: Some(Trace { files, ..Trace::default() }), ..Self::default() }
    }

    pub fn write(&mut self, text: &str, line: u32, is_literal: bool) -> Result<()> {
        if self.muted || text.is_empty() {
            return Ok(());
        }
        check_text(self.text.len() + text.len())?;
        if let Some(trace) = &mut self.trace {
            trace.marks.push(Mark { offset: self.text.len() as u32, file: trace.current as u32, line, is_literal });
        }
        self.text.push_str(text);
        Ok(())
    }

    /// What follows comes from `template`, reached from `line`. Returns what [`leave`](Self::leave) needs.
    pub fn enter(&mut self, template: &Arc<Template>, line: u32) -> usize {
        let Some(trace) = &mut self.trace else { return 0 };
        trace.files.push(File { template: template.clone(), from: Some((trace.current, line)) });
        std::mem::replace(&mut trace.current, trace.files.len() - 1)
    }

    pub fn leave(&mut self, outer: usize) {
        if let Some(trace) = &mut self.trace {
            trace.current = outer;
        }
    }

    /// The origin of the first word on a line of the output, counted from 1. Past the end it is the last line's.
    /// The output must be complete.
    pub fn origin(&self, line: u32) -> Option<Origin<'_>> {
        let (trace, bytes) = (self.trace.as_ref()?, self.text.as_bytes());
        let starts = trace
            .line_starts
            .get_or_init(|| std::iter::once(0).chain(memchr::memchr_iter(b'\n', bytes).map(|end| end + 1)).collect());
        let start = starts.get(line.saturating_sub(1) as usize).copied().unwrap_or(bytes.len());
        let indent = bytes.get(start..)?.iter().take_while(|byte| **byte == b' ').count();
        let offset = (start + indent).min(bytes.len().saturating_sub(1));
        let mark =
            trace.marks.get(trace.marks.partition_point(|mark| mark.offset as usize <= offset).checked_sub(1)?)?;
        let line_at = |offset: usize| starts.partition_point(|start| *start <= offset) as u32;
        let line = mark.line + if mark.is_literal { line_at(offset) - line_at(mark.offset as usize) } else { 0 };
        Some(Origin { trace, file: mark.file as usize, line, is_literal: mark.is_literal })
    }
}

impl Origin<'_> {
    fn includers(&self) -> impl Iterator<Item = (usize, u32)> {
        std::iter::successors(self.trace.files[self.file].from, |(file, _)| self.trace.files[*file].from)
    }

    /// The line in the template where the render began.
    pub fn outermost_line(&self) -> u32 {
        self.includers().last().map_or(self.line, |(_, line)| line)
    }

    pub fn error(&self, message: Wording) -> Error {
        let template = &self.trace.files[self.file].template;
        let chain = self.includers().map(|(file, line)| Link {
            how: "included",
            file: self.trace.files[file].template.name.to_string(),
            line,
        });
        Error {
            chain: chain.collect(),
            ..Error::new(Place::new(&template.name, &template.text, Some(self.line)), message)
        }
    }
}
