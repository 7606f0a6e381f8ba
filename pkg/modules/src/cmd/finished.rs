//! What came of a command.

use zester_host::process::{Command, Exit, Output, Stream};
use zester_state::prelude::*;

use super::options::{Line, Options};
use zester_kit::arguments::Several;

pub struct Finished {
    pub pid: u32,
    /// `None` while it runs in the background. Any accepted status is 0.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
}

impl Finished {
    pub fn running(cx: &Scope, command: &Command, line: &Line, options: &Options) -> Result<Self> {
        if options.bg {
            let pid = cx.start_command(command)?;
            return Ok(Self { pid, retcode: None, stdout: String::new(), stderr: String::new(), timed_out: false });
        }
        Ok(Self::of(cx.run_command(command)?, command, line, options))
    }

    pub fn of(output: Output, command: &Command, line: &Line, options: &Options) -> Self {
        let mut finished = Self {
            pid: output.pid,
            retcode: Some(output.retcode()),
            stdout: text(&output.stdout, options.rstrip),
            stderr: text(&output.stderr, options.rstrip),
            timed_out: output.exit == Exit::TimedOut,
        };
        if finished.timed_out {
            let seconds = command.timeout.unwrap_or_default().as_secs_f64();
            let separator = if finished.stdout.is_empty() { "" } else { "\n" };
            finished.stdout.insert_str(0, &format!("{line} : Timed out after {seconds} seconds{separator}"));
        } else if finished.is_accepted_by(options) {
            finished.retcode = Some(0);
        }
        if options.hide_output {
            finished.stdout.clear();
            finished.stderr.clear();
        }
        finished
    }

    fn is_accepted_by(&self, options: &Options) -> bool {
        let has_one_of = |output: &str, texts: &Option<Several<String>>| {
            texts.iter().flat_map(|texts| &texts.0).any(|text| output.contains(text))
        };
        options.success_retcodes.iter().flat_map(|codes| &codes.0).any(|code| Some(*code) == self.retcode)
            || has_one_of(&self.stdout, &options.success_stdout)
            || has_one_of(&self.stderr, &options.success_stderr)
    }

    pub fn failed(&self) -> bool {
        self.retcode.is_some_and(|retcode| retcode != 0)
    }

    pub fn to_dict(&self) -> Dict {
        dict! { "pid" => self.pid, "retcode" => self.retcode, "stdout" => &self.stdout, "stderr" => &self.stderr }
    }
}

fn text(stream: &Stream, trim: bool) -> String {
    let mut text = if trim { stream.text() } else { String::from_utf8_lossy(&stream.bytes).into_owned() };
    if stream.dropped > 0 {
        text += &format!("\n[{} more bytes of output were dropped]", stream.dropped);
    }
    text
}
