//! The operator's half of `bootstrap.sh`.

use std::io;

use super::connection::PASSWORD_PROMPT;
use super::{Builds, Client, Connection, Failure, Finished};
use crate::Host;
use crate::protocol::{MARK, READY};

/// Runs the next line of its input. Every login shell, csh and fish too, reads this alike between single quotes.
const LOADER: &str = r#"read -r script && eval "$(printf %b "$script")""#;
const SHELL_IS_UP: &str = "shell";
const SUDO_IS_UP: &str = "sudo";

pub struct Launch<'a> {
    pub client: &'a Client,
    pub builds: &'a Builds,
    pub host: &'a Host,
    pub log_level: &'a str,
    /// Copy the program even if it is there.
    pub renews: bool,
    pub needs_new_connection: bool,
}

/// How far a launch has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Login,
    Sudo,
    Script,
}

/// One word for `sh`.
pub(super) fn quoted(text: &str) -> Result<String, Failure> {
    let quoted = shlex::try_quote(text).map_err(|_| Failure::Here("the roster has a NUL character in a value".into()));
    quoted.map(Into::into)
}

/// The remote command that runs what [`as_line`] gives.
pub(super) fn loader() -> String {
    format!("/bin/sh -c '{LOADER}'")
}

pub(super) fn as_line(script: &str) -> Vec<u8> {
    (script.replace('\\', r"\\").replace('\n', r"\n") + "\n").into()
}

fn saying(word: &str) -> String {
    format!("echo; echo {MARK}{word}")
}

impl Launch<'_> {
    /// Gives a connection on which the agent waits for its order.
    pub fn start(&self) -> Result<Connection, Failure> {
        let command = self.client.command(self.host, &loader(), self.needs_new_connection)?;
        let (first, script) = (self.first_line()?, self.script()?);
        let (mut connection, mut stage) = (Connection::open(command, Some(self.host))?, Stage::Login);
        // Room for ssh's own timeout to strike first.
        let patience = self.host.timeout * 2;
        match self.shake_hands(&mut connection, [first, script], &mut stage, patience) {
            Ok(ready) if ready == READY => Ok(connection),
            Ok(ready) => Err(Failure::OtherRelease(ready.replacen("ready", "zester", 1))),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(Failure::Silent(patience.as_secs())),
            Err(_) => Err(self.explain(&connection.close(), stage)),
        }
    }

    /// Gives the agent's greeting.
    fn shake_hands(
        &self,
        connection: &mut Connection,
        [first, script]: [Vec<u8>; 2],
        stage: &mut Stage,
        patience: std::time::Duration,
    ) -> io::Result<String> {
        // Where sudo may read a password, the script has to wait until it has.
        let mut held = Some(script);
        let at_once = held.take_if(|_| self.host.sudo.is_none() || self.host.password.is_none());
        connection.write(&[first, at_once.unwrap_or_default()].concat())?;
        let mut has_sent_copy = false;
        loop {
            let word = connection.next_word(patience)?;
            let wanted = |checksum: &str| self.builds.all.iter().find(|build| build.checksum == checksum);
            if word.starts_with("ready ") {
                return Ok(word);
            } else if word == SHELL_IS_UP && *stage == Stage::Login {
                *stage = if self.host.sudo.is_some() { Stage::Sudo } else { Stage::Script };
            } else if word == SUDO_IS_UP && *stage == Stage::Sudo {
                *stage = Stage::Script;
                held.take().map(|script| connection.write(&script)).transpose()?;
            } else if let Some(build) = word.strip_prefix("send ").and_then(wanted).filter(|_| !has_sent_copy) {
                tracing::info!("{}: copying zester, {} MB", self.host.id, build.size / 1_000_000);
                has_sent_copy = true;
                build.each_piece(|piece| connection.write(piece))?;
            } else {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }
    }

    /// Leads to a shell of the right user that waits for the script.
    fn first_line(&self) -> Result<Vec<u8>, Failure> {
        let next = match &self.host.sudo {
            None => LOADER.to_owned(),
            Some(user) => {
                let asking = match self.host.password {
                    Some(_) => format!("-S -p '{MARK}{PASSWORD_PROMPT}\n'"),
                    None => "-n".to_owned(),
                };
                format!(
                    "command -v sudo >/dev/null || {{ echo {MARK}failed tool sudo >&2; exit 1; }}
                    exec sudo {asking} -H -u {} -- /bin/sh -c '{}; {LOADER}'",
                    quoted(user)?,
                    saying(SUDO_IS_UP)
                )
            }
        };
        Ok(as_line(&format!("{}\n{next}", saying(SHELL_IS_UP))))
    }

    fn script(&self) -> Result<Vec<u8>, Failure> {
        let builds: Vec<_> =
            self.builds.all.iter().map(|it| format!("{}:{}:{}", it.machine, it.checksum, it.size)).collect();
        let variables = [
            ("builds", &*builds.join(" ")),
            ("folder", self.host.folder.as_deref().unwrap_or_default()),
            ("renews", if self.renews { "yes" } else { "" }),
            ("mask", self.host.umask.as_deref().unwrap_or_default()),
            ("level", self.log_level),
        ];
        let mut script = String::new();
        for (name, value) in variables {
            script += &format!("{name}={}\n", quoted(value)?);
        }
        if let Some(path) = &self.host.path {
            let parts = path.replace("${PATH}", "$PATH").split("$PATH").map(quoted).collect::<Result<Vec<_>, _>>()?;
            script += &format!("PATH={}; export PATH\n", parts.join("\"$PATH\""));
        }
        // The shell reads its line a byte at a time.
        let code =
            include_str!("bootstrap.sh").lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
        Ok(as_line(&(script + &code.collect::<Vec<_>>().join("\n"))))
    }

    fn explain(&self, end: &Finished, stage: Stage) -> Failure {
        let said = end.last_words();
        if let Some(failure) = end.words().find_map(|word| word.strip_prefix("failed ")) {
            return self.explain_script(failure, said);
        }
        let prompts = end.words().filter(|word| *word == PASSWORD_PROMPT).count();
        match stage {
            Stage::Login if end.has_ssh_failed() => end.login_failure().unwrap_or(Failure::DroppedEarly(said)),
            _ if end.has_ssh_failed() => Failure::DroppedEarly(said),
            Stage::Login => Failure::NoShell(said),
            Stage::Sudo if prompts > 1 => Failure::SudoRefusedPassword,
            Stage::Sudo if prompts == 0 && said.contains("password is required") => Failure::SudoWantsPassword,
            Stage::Sudo => Failure::SudoRefused(said),
            Stage::Script => Failure::Refused(said),
        }
    }

    fn explain_script(&self, failure: &str, said: String) -> Failure {
        let (kind, detail) = failure.split_once(' ').unwrap_or((failure, ""));
        let detail = detail.to_owned();
        match (kind, detail.split_once(' ')) {
            ("tool", _) => Failure::LacksTool(detail),
            ("system", _) => Failure::OtherSystem { remedy: self.builds.remedy(&detail), system: detail },
            ("write", _) if said.contains("No space left") || said.contains("uota exceeded") => Failure::Full(detail),
            ("write", _) => Failure::Unwritable(detail, said),
            ("foreign", _) => Failure::NotPrivate(detail),
            ("noexec", _) => Failure::Noexec(detail),
            ("damaged", _) => Failure::Damaged,
            ("ended", Some((status, system))) if status != crate::agent::REFUSED.to_string() => {
                Failure::CannotStart { said, remedy: self.builds.remedy(system) }
            }
            _ => Failure::Refused(said),
        }
    }
}
