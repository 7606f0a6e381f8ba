use std::path::PathBuf;
use std::time::Duration;

use zester_host::process::{Command, Exit, Output, SYSTEM_PATH, Stream, own_uid};
use zester_state::prelude::*;

const STREAM_LIMIT: usize = 1 << 20;
const FIXED_VARIABLES: [&str; 4] = ["PATH", "LANG", "LC_ALL", "HOME"];

/// A recipe's `command`: an exact argv, with no shell and a fixed environment. `details` has its result.
#[derive(Params)]
pub struct Program {
    /// The program's absolute path.
    name: String,
    /// Its arguments.
    #[param(default)]
    args: Vec<String>,
    /// The folder it runs in. The default is the home.
    cwd: Option<PathBuf>,
    /// More variables for its environment.
    #[param(default)]
    env: Dict,
    /// After this long it is killed.
    #[param(default = "300")]
    timeout_seconds: Duration,
    /// The statuses that mean success.
    #[param(default = "0")]
    success_codes: Vec<i32>,
    /// Do not run if this path exists, even as a dangling link. A recipe calls it `creates`.
    unless_exists: Option<PathBuf>,
    /// Do not run unless this path exists.
    removes: Option<PathBuf>,
    /// It changes nothing, so a revert need not report it.
    #[param(default)]
    only_reads: bool,
}

fn result(output: Option<&Output>) -> Dict {
    let text = |stream: &Stream| String::from_utf8(stream.bytes.clone()).ok().filter(|_| stream.dropped == 0);
    let (stdout, stderr) = (output.map(|it| text(&it.stdout)), output.map(|it| text(&it.stderr)));
    dict! {
        "executed" => output.is_some(),
        "exit_code" => output.map(Output::retcode),
        "stdout_complete" => stdout != Some(None),
        "stderr_complete" => stderr != Some(None),
        "stdout" => stdout.flatten(),
        "stderr" => stderr.flatten(),
    }
}

impl State for Program {
    type Change = ();

    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        if !self.name.starts_with('/') || FIXED_VARIABLES.iter().any(|name| self.env.contains(name)) {
            return Err(Error::public(
                "The program must be an absolute path, and 'env' may not set PATH, LANG, LC_ALL or HOME",
            ));
        }
        for (guard, holds_if_there) in [(&self.unless_exists, true), (&self.removes, false)] {
            if let Some(path) = guard
                && cx.host.lstat(path)?.is_some() == holds_if_there
            {
                let comment =
                    format!("{} {}", path.display(), if holds_if_there { "exists" } else { "does not exist" });
                return Ok(Check::Holds(Report::unchanged(comment).with_details(result(None))));
            }
        }
        Ok(Check::differs((), format!("{} would be run", self.name), dict! { "ran" => &self.name })
            .foreseeing(Effect::UNKNOWN))
    }

    fn apply(&self, (): (), _: &Context, host: Writer) -> Result<Report> {
        let home = host.user_with_uid(own_uid())?.map_or("/".to_owned(), |user| user.home);
        let command =
            Command { clean_env: true, env: Vec::new(), output_limit: STREAM_LIMIT, ..Command::new(&self.name) };
        let command =
            self.env.iter().fold(command, |command, (name, value)| command.env(name.to_string(), value.to_string()));
        let command =
            command.env("PATH", SYSTEM_PATH).env("LANG", "C.UTF-8").env("LC_ALL", "C.UTF-8").env("HOME", &home);
        if !self.only_reads {
            host.announce_command(format!("the command {}", self.name))?;
        }
        let output = host.run_captured(
            &command.args(&self.args).cwd(self.cwd.clone().unwrap_or(home.into())).timeout(self.timeout_seconds),
        )?;
        let comment = format!("{} {}", self.name, output.exit);
        match output.exit {
            Exit::Code(code) if self.success_codes.contains(&code) => {
                Ok(Report::new(comment, dict! { "ran" => &self.name }).with_details(result(Some(&output))))
            }
            Exit::TimedOut => {
                Err(Error { possibly_changed: true, ..Error::new(comment).with_changes(dict! { "timed_out" => true }) })
            }
            _ => Err(Error {
                possibly_changed: true,
                ..Error::new(format!("{comment}\n{}", output.stderr.text()).trim_end())
            }),
        }
    }
}
