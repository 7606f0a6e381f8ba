use std::path::Path;

use zester_host::process::{Command, Output};
use zester_state::prelude::*;

/// The `git` program, set up for one account and one repository.
#[derive(Clone)]
pub struct Git<'a> {
    cx: &'a Context,
    command: Command,
}

impl<'a> Git<'a> {
    pub fn new(cx: &'a Context, user: Option<&str>) -> Self {
        // Without optional locks, a question does not rewrite the index.
        let command = Command::new("git").env("GIT_TERMINAL_PROMPT", "0").env("GIT_OPTIONAL_LOCKS", "0");
        Self { cx, command: command.user(user).cwd("/") }
    }

    pub fn inside(&self, repository: &Path) -> Self {
        Self { cx: self.cx, command: self.command.clone().cwd(repository) }
    }

    pub fn env(self, name: &str, value: &str) -> Self {
        Self { command: self.command.env(name, value), ..self }
    }

    pub fn ask(&self, args: &[&str]) -> Result<String> {
        text(self.cx.host.ask(&self.command.clone().args(args).only_reading())?)
            .map_err(|error| Error { possibly_changed: false, ..error })
    }

    /// `None` for status 1, which is how git answers no.
    pub fn query(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.cx.host.ask(&self.command.clone().args(args).only_reading())?;
        if output.retcode() == 1 { Ok(None) } else { text(output).map(Some) }
    }

    pub fn run(&self, host: Writer, args: &[&str]) -> zester_host::Result<()> {
        let mut output = host.run(&self.command.clone().args(args))?;
        output.stderr.bytes = without_credentials(&output.stderr.text()).into();
        output.checked().map(drop)
    }
}

fn text(output: Output) -> Result<String> {
    let output = output.checked().map_err(Error::from);
    Ok(output.map_err(|error| Error { message: without_credentials(&error.message), ..error })?.stdout.text())
}

/// Hides `user:password@` in every HTTP URL of a text.
pub fn without_credentials(text: &str) -> String {
    let hide = |word: &str| {
        let (scheme, rest) = word.split_once("://").filter(|(scheme, _)| scheme.contains("http"))?;
        let at = rest.split('/').next()?.rfind('@')?;
        Some(format!("{scheme}://<redacted>{}", &rest[at..]))
    };
    text.split(' ').map(|word| hide(word).unwrap_or_else(|| word.to_owned())).collect::<Vec<_>>().join(" ")
}
