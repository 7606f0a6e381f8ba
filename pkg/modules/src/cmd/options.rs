//! How a command is started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use zester_host::process::{Command, SYSTEM_PATH, environment, split_words, which};
use zester_kit::arguments::{Several, Variables};
use zester_render::Source;
use zester_state::prelude::*;
use zester_state::run::Umask;

use zester_kit::source::Language;

/// The bytes kept of each output stream.
const OUTPUT_LIMIT: usize = 16 << 20;

/// `LC_ALL` and `LANG` are not among them, so a command's own `env` can still choose a locale.
const LOCALE_VARIABLES: &str = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME \
    LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE";

/// A command as the user wrote it.
#[derive(Clone)]
pub enum Line {
    Text(String),
    Words(Vec<String>),
}

impl FromArg for Line {
    fn expected() -> String {
        "a command line, or a list of its words".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        match value {
            // YAML reads the programs `true` and `false` as booleans.
            Value::Bool(flag) => Some(Self::Text(flag.to_string())),
            Value::List(_) | Value::Tuple(_) => Vec::from_arg(value).map(Self::Words),
            _ => String::from_arg(value).map(Self::Text),
        }
    }
}

impl Line {
    pub fn rendered(&self, cx: &Context, template: &Option<Language>) -> Result<Self> {
        match (self, template) {
            (Self::Text(text), Some(Language(Some(language)))) => cx
                .render(language, Source { name: "<command>", saltenv: &cx.saltenv(), text }, &Dict::new())
                .map(Self::Text),
            _ => Ok(self.clone()),
        }
    }

    pub fn words(&self) -> Result<Vec<String>> {
        match self {
            Self::Text(text) => Ok(split_words(text)?),
            Self::Words(words) => Ok(words.clone()),
        }
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => out.write_str(text),
            Self::Words(words) => out.write_str(&words.join(" ")),
        }
    }
}

#[derive(Clone, Params)]
#[params(
    unsupported = "root output_encoding",
    no_effect = "output_loglevel log_callback use_vt password runas_password encoded_cmd windows_codepage saltenv"
)]
pub struct Options {
    /// The working directory. The default is the account's home.
    #[param(alias = "dir")]
    pub cwd: Option<String>,
    /// Text for standard input.
    #[param(secret)]
    pub stdin: Option<String>,
    /// The account to run as, with its groups and its login environment.
    pub runas: Option<String>,
    /// The primary group to run with.
    pub group: Option<String>,
    /// The shell's path. The default is `$SHELL`, or `/bin/sh`.
    pub shell: Option<String>,
    /// Whether a shell reads the command: by default in a state and on the command line, but not in a template.
    pub python_shell: Option<bool>,
    /// Variables to add to the environment.
    #[param(default)]
    pub env: Variables,
    /// Start from an empty environment.
    #[param(default)]
    pub clean_env: bool,
    /// Drop the white space at the end of the output.
    #[param(default = true)]
    pub rstrip: bool,
    /// The command's umask.
    pub umask: Option<Umask>,
    /// Folders to put at the front of `PATH`.
    pub prepend_path: Option<String>,
    /// Kill the command, and its whole process group, after this long.
    pub timeout: Option<Duration>,
    /// Set the locale's variables to `C`.
    #[param(default = true)]
    pub reset_system_locale: bool,
    /// Leave a backslash and an `n` in `stdin` as they are, and not make a line break of them.
    #[param(default)]
    pub stdin_raw_newlines: bool,
    /// Send standard error to standard output.
    pub redirect_stderr: Option<bool>,
    /// Start the command and do not wait for it. Its output is discarded.
    #[param(default)]
    pub bg: bool,
    /// Leave the output out of the result.
    #[param(default)]
    pub hide_output: bool,
    /// Do not make the command's exit status the job's.
    #[param(default)]
    pub ignore_retcode: bool,
    /// Exit statuses that count as success, beside 0.
    pub success_retcodes: Option<Several<i32>>,
    /// Texts that mean success if standard output has one of them.
    pub success_stdout: Option<Several<String>>,
    /// Texts that mean success if standard error has one of them.
    pub success_stderr: Option<Several<String>>,
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl Options {
    /// The account asked for, here or by the running state.
    pub fn user(&self, cx: &Context) -> Option<String> {
        given(&self.runas).map(str::to_owned).or_else(|| given(&cx.frame()?.globals.runas).map(str::to_owned))
    }

    pub fn missing_cwd(&self) -> Option<&str> {
        given(&self.cwd).filter(|cwd| !Path::new(cwd).is_dir())
    }

    pub fn command(&self, cx: &Context, line: &Line, shell_by_default: bool) -> Result<Command> {
        let (shell, user) = (self.shell()?, self.user(cx));
        let program = match line {
            Line::Text(text) if self.python_shell.unwrap_or(shell_by_default) => Command::shell(&shell, text),
            _ => match line.words()?.split_first() {
                Some((program, args)) => Command::new(program).args(args),
                None => fail!("the command is empty"),
            },
        };
        let home = match &user {
            Some(name) => match cx.host.user_named(name)? {
                Some(account) => Some(account.home),
                None => fail!("User '{name}' is not available"),
            },
            None => own_home(cx)?,
        };
        let mut env = Vec::new();
        if let Some(user) = &user {
            env = cx.host.login_environment(user, &shell);
        }
        self.add_variables(&mut env);
        let input = |text: &String| if self.stdin_raw_newlines { text.clone() } else { text.replace("\\n", "\n") };
        Ok(Command {
            cwd: Some(self.directory(home)?),
            env,
            clean_env: self.clean_env,
            stdin: self.stdin.as_ref().map(|text| input(text).into_bytes().into()),
            user,
            group: given(&self.group).map(str::to_owned),
            umask: self.umask.map(|umask| umask.0),
            timeout: self.timeout.filter(|timeout| !timeout.is_zero()),
            merge_stderr: self.redirect_stderr.unwrap_or(false),
            output_limit: OUTPUT_LIMIT,
            ..program
        })
    }

    pub fn shell(&self) -> Result<String> {
        let inherited = || environment::variable("SHELL").filter(|shell| !shell.is_empty());
        let shell = given(&self.shell).map(str::to_owned).or_else(inherited).unwrap_or_else(|| "/bin/sh".into());
        match which(&shell) {
            Some(path) => Ok(path.to_string_lossy().into_owned()),
            None => fail!("The shell {shell} is not available"),
        }
    }

    fn directory(&self, home: Option<String>) -> Result<PathBuf> {
        match given(&self.cwd).map(Path::new) {
            Some(cwd) if cwd.is_absolute() && cwd.is_dir() => Ok(cwd.to_owned()),
            Some(cwd) => fail!("Specified cwd '{}' either not absolute or does not exist", cwd.display()),
            None => Ok(home.map(PathBuf::from).filter(|home| home.is_dir()).unwrap_or_else(|| "/".into())),
        }
    }

    fn add_variables(&self, env: &mut Vec<(OsString, OsString)>) {
        if self.reset_system_locale {
            env.extend(LOCALE_VARIABLES.split(' ').map(|name| (name.into(), "C".into())));
        }
        env.extend(self.env.0.iter().map(|(name, value)| (name.into(), value.into())));
        if let Some(front) = given(&self.prepend_path) {
            let set = env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
            let mut path = OsString::from(format!("{front}:"));
            path.push(
                set.or_else(|| environment::variable("PATH").map(Into::into)).unwrap_or_else(|| SYSTEM_PATH.into()),
            );
            env.push(("PATH".into(), path));
        }
    }
}

fn own_home(cx: &Context) -> Result<Option<String>> {
    match environment::variable("HOME") {
        Some(home) => Ok(Some(home)),
        None => Ok(cx.host.user_with_uid(zester_host::process::own_uid())?.map(|account| account.home)),
    }
}
