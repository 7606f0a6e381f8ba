//! Runs a command under the tracer, and makes its record.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use zester_trace::{Answer, Event, Touch};
use zester_value::secret::Audience;

use super::record::{Captured, Part, Process};
use super::saving::Saver;
use super::{Tracing, gaps};
use crate::files::change::{Files, Keeping};
use crate::files::describe::listed;
use crate::files::resolve::resolve;
use crate::files::trust::Access;
use crate::files::{Kind, Links};
use crate::process::{Command, Output, spawn_and_wait};
use crate::{Error, IoContext, Result, Writer};

pub(crate) struct Collector<'a> {
    writer: Writer<'a>,
    tracing: Tracing,
    saver: Saver,
    /// The record that the parts belong to. A command's own is begun at its first need.
    change: Option<usize>,
    is_in_transaction: bool,
    is_announced: bool,
    process: Option<Process>,
    gaps: Vec<String>,
    beyond: Vec<String>,
}

fn untraceable(why: &str) -> Error {
    Error::Refused(format!(
        "The command was not run, since it cannot be captured: {why}. `capture: [PATHS]` needs no tracing"
    ))
}

impl<'a> Collector<'a> {
    pub(super) fn for_command(writer: Writer<'a>, tracing: Tracing, is_announced: bool) -> Self {
        let mut saver = Saver::default();
        saver.ignored.extend(tracing.ignored.iter().cloned());
        let (change, is_in_transaction, process, gaps, beyond) = Default::default();
        Self { writer, tracing, saver, change, is_in_transaction, is_announced, process, gaps, beyond }
    }

    /// What it collects goes into the record of the change that is under way.
    pub(crate) fn within_transaction(writer: Writer<'a>, tracing: Tracing) -> Self {
        Self { change: writer.under_way(), is_in_transaction: true, ..Self::for_command(writer, tracing, true) }
    }

    /// Their directories are still watched, for what scripts put there.
    pub(crate) fn leave_to_packages(&mut self, owned: impl Iterator<Item = PathBuf>) {
        for place in owned.filter_map(|path| resolve(&path, Links::NoFollow, Access::Inspect).ok()) {
            if !place.path.is_dir() {
                self.saver.ignored.insert(place.path);
            }
        }
    }

    pub(crate) fn run(&mut self, command: &Command) -> Result<Output> {
        if let Some(why) = zester_trace::obstacle() {
            self.cannot_trace(why)?;
            return self.writer.run(command);
        }
        let mut prepared = command.prepare()?;
        if self.is_announced {
            self.record()?;
        }
        let (tracer, gate) = zester_trace::Tracing::start(&self.tracing.ignored).on("start", "the tracer")?;
        gate.hold(&mut prepared);
        tracing::debug!(program = command.program, "running under the tracer");
        let (served, output) = std::thread::scope(|scope| {
            let waiting = std::thread::Builder::new().spawn_scoped(scope, move || {
                let _open = gate;
                spawn_and_wait(prepared, command, drop)
            });
            let served = waiting.as_ref().map_or(Ok(()), |_| self.serve(tracer));
            (served, waiting.and_then(|it| it.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause))))
        });
        self.writer.set_awaited(None);
        self.writer.forget_cached();
        served.and(output.on("run", &command.program))
    }

    fn cannot_trace(&mut self, why: &str) -> Result<()> {
        if self.tracing.is_required {
            return Err(untraceable(why));
        }
        self.writer.warn_of_capture(format!("The command was not captured: {why}."));
        self.writer.not_revertible(format!("the effects of a command that was not captured: {why}"))
    }

    /// An error means that the command was kept from starting.
    fn serve(&mut self, mut tracer: zester_trace::Tracing) -> Result<()> {
        loop {
            let mut answer = Answer::default();
            let had_marker = self.process.is_some() && self.change.is_some();
            let heard = match tracer.next_event() {
                Some(Event::End) => return Ok(()),
                Some(Event::NotAttached(why)) => {
                    self.cannot_trace(&why)?;
                    Ok(())
                }
                Some(Event::Attached { pid }) => {
                    self.attached(pid)?;
                    Ok(())
                }
                Some(Event::Touch(touch)) => self.touched(&touch).map(|settled| answer.settled = settled),
                Some(Event::Gap(why)) => self.gap(why),
                Some(Event::Asked(service)) => {
                    // A transaction's undo puts its services right.
                    self.beyond
                        .extend((!self.is_in_transaction).then(|| format!("what {service} did for the command")));
                    Ok(())
                }
                Some(Event::Beyond(what)) => {
                    self.beyond.push(what);
                    Ok(())
                }
                None => {
                    // The record's end has the gap too.
                    let _ = self.gap("the tracer was killed".to_owned());
                    return Ok(());
                }
            };
            if let Err(error) = heard {
                let cause = if let Error::Unrecorded(cause) = error { cause.to_string() } else { error.to_string() };
                let _ = self.gap(format!("saving stopped: {cause}"));
                return Ok(());
            }
            let run = (!had_marker && self.change.is_some()).then(|| self.writer.current_run().ok()).flatten();
            tracer.answer(&Answer { marker: run.map(|run| run.outlived_marker().into()), ..answer });
        }
    }

    fn attached(&mut self, pid: u32) -> Result<()> {
        self.writer.set_awaited(Some(pid));
        self.process = Some(Process::of(pid));
        let part = [Part::Started(Process::of(pid))];
        self.change.map_or(Ok(()), |change| self.writer.add_part(change, &part, false))
    }

    fn record(&mut self) -> Result<usize> {
        if self.change.is_none() {
            self.change = self.writer.begin(&Captured::begun())?;
            self.saver.news.extend(self.process.clone().map(Part::Started));
        }
        self.change.ok_or_else(|| Error::Refused("the run is not being recorded".into()))
    }

    fn touched(&mut self, touch: &Touch) -> Result<Option<zester_trace::Reach>> {
        let change = self.record()?;
        let settled = self.saver.save(self.writer, touch).inspect_err(|_| {
            // Half a tree would pass for all of it.
            self.saver.ignored.insert(Path::new(&touch.path).to_owned());
        })?;
        let news = std::mem::take(&mut self.saver.news);
        let is_synced = news.iter().any(Part::holds_old_data);
        (!news.is_empty()).then(|| self.writer.add_part(change, &news, is_synced)).transpose()?;
        Ok(settled)
    }

    fn gap(&mut self, why: String) -> Result<()> {
        let why = Audience::Record.mask(&why).into_owned();
        self.gaps.push(why.clone());
        let change = self.record()?;
        self.writer.add_part(change, &[Part::Gap(why)], true)
    }

    /// Looks at what the command left, and ends its record. That of a transaction is for the caller to end.
    pub(crate) fn finish(mut self) -> Captured {
        let files = self.observe().map_err(|error| self.gaps.push(format!("what it left could not be read: {error}")));
        let gaps = listed(self.gaps.iter().map(|gap| Audience::Record.mask(gap).into_owned()));
        let unseen = (!gaps.is_empty()).then(|| format!("what capture missed of the command: {}", gaps.join("; ")));
        let captured = Captured::ended(files.ok().flatten(), gaps);
        if let Some(change) = self.change.filter(|_| !self.is_in_transaction) {
            self.writer.conclude(change, None, &captured, true);
        }
        // A command that only asks a service, and changes no file, is no reason for a run.
        let is_noted = self.change.is_some();
        for what in unseen.into_iter().chain(self.beyond.into_iter().filter(|_| is_noted)) {
            self.writer.warn_of_capture(format!("not revertible: {what}"));
            if let Err(error) = self.writer.not_revertible(what) {
                tracing::warn!("a change that is not revertible is missing from the journal: {error}");
            }
        }
        captured
    }

    fn observe(&mut self) -> Result<Option<Files>> {
        let changed = self.saver.unsaved.iter().filter(|(path, unsaved)| unsaved.has_changed(path));
        self.gaps.extend(changed.map(|(path, unsaved)| format!("{} {}", path.display(), unsaved.why)));
        let mut changes = self.saver.ledger.changes(&|path| self.saver.is_left_out(path))?;
        let written = changes.iter().filter(|change| {
            change.after.as_ref().is_some_and(|after| {
                after.kind == Kind::File && change.before.as_ref().is_none_or(|before| !before.has_body_of(after))
            })
        });
        let open = gaps::open_for_writing(&written.map(|change| change.path.path()).collect::<HashSet<_>>());
        self.gaps
            .extend(open.iter().map(|(path, name)| format!("`{name}` still has {} open for writing", path.display())));
        changes.retain(|change| !open.contains_key(change.path.path()));
        changes.iter_mut().for_each(|change| self.writer.save_left(change));
        let files = Files { hides_diff: !self.writer.shows_diffs(), ..Files::scattered(changes, Keeping::Created) };
        (!files.changes.is_empty()).then(|| files.placed(&self.writer)).transpose()
    }
}
