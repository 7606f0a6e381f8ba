use std::path::Path;

use zester_host::files::{Content, Temporary};
use zester_state::prelude::*;

use super::functions::finish;
use super::options::{Line, Options};
use super::run::Execution;
use zester_kit::files::regular::review_extras;
use zester_kit::source::{Fetching, Source, Template};

/// Runs a script, then deletes it: `sh -c` gets this, the script's path, and the command.
const THEN_DELETE: &str = r#""$@"; rm -f -- "$0""#;

/// A private copy of a script, with the command that runs it. The copy goes when this is dropped.
pub(super) struct Prepared {
    _copy: Option<Temporary>,
    pub line: Line,
}

impl Prepared {
    /// The copy's path goes between `interpreter` and `args`.
    pub fn new(
        cx: &Context,
        content: &[u8],
        ending: &str,
        options: &Options,
        [interpreter, args]: [Vec<String>; 2],
    ) -> Result<Self> {
        // It is not put in `cwd`, whose owner could swap it for a script of their own.
        let owner = options.user(cx).map(|name| cx.host.user_named(&name)).transpose()?.flatten();
        let copy = cx.host.stage(Content::Bytes(content), None, ending)?.into_program(owner.map(|owner| owner.uid))?;
        let path = copy.path().to_string_lossy().into_owned();
        let words = [interpreter, vec![path.clone()], args].concat();
        if !options.bg {
            return Ok(Self { _copy: Some(copy), line: Line::Words(words) });
        }
        copy.abandon()?;
        let wrapper = vec!["/bin/sh".into(), "-c".into(), THEN_DELETE.into(), path];
        Ok(Self { _copy: None, line: Line::Words([wrapper, words].concat()) })
    }
}

#[derive(Params)]
struct Text {
    /// The script's arguments: a list, or a string that is split as a shell would.
    args: Option<Line>,
    #[param(flatten)]
    template: Template,
}

impl Text {
    fn content(&self, cx: &Context, source: &Source, variables: &Dict) -> Result<Vec<u8>> {
        let fetched = source.fetch(cx, &Fetching::UNVERIFIED).map_err(|error| {
            let nothing_ran =
                dict! { "pid" => 0, "retcode" => 1, "stdout" => "", "stderr" => "", "cache_error" => true };
            error
                .context(format!("Unable to cache script {source} from saltenv '{}'", cx.saltenv()))
                .with_changes(nothing_ran)
        })?;
        match self.template.language() {
            Some(language) => {
                self.template.render(cx, language, source, (&Fetching::UNVERIFIED, None), variables.shallow_copy())
            }
            None => fetched.read(),
        }
    }

    fn prepare(
        &self,
        cx: &Context,
        source: &Source,
        default_args: &str,
        options: &Options,
        variables: &Dict,
    ) -> Result<Prepared> {
        let content = self.content(cx, source, variables)?;
        let mut args = self.args.as_ref().map(Line::words).transpose()?.unwrap_or_default();
        if args.is_empty() {
            args = Line::Text(default_args.to_owned()).words()?;
        }
        let ending = Path::new(source.file_name()).extension().map(|ending| format!(".{}", ending.display()));
        Prepared::new(cx, &content, &ending.unwrap_or_default(), options, [interpreter(&content, options)?, args])
    }
}

/// Reading the `#!` line here makes a script work where the temporary folder is mounted `noexec`.
fn interpreter(content: &[u8], options: &Options) -> Result<Vec<String>> {
    let first_line = String::from_utf8_lossy(content.split(|byte| *byte == b'\n').next().unwrap_or_default());
    Ok(match first_line.strip_prefix("#!").map(str::trim) {
        Some(line) => line.splitn(2, [' ', '\t']).map(|word| word.trim().to_owned()).collect(),
        None if content.starts_with(b"\x7fELF") => Vec::new(),
        None => vec![options.shell()?],
    })
}

/// Fetches a script and runs it. `capture`, or a command in `revert`, gives it an undo.
#[derive(Params)]
#[params(lenient)]
pub struct Script {
    /// The script's source, unless `source` is given. What follows the first space is its arguments.
    name: String,
    /// The script's path or URL.
    source: Option<Source>,
    #[param(flatten)]
    text: Text,
    #[param(flatten)]
    execution: Execution,
    /// Further variables for the template.
    #[param(rest)]
    variables: Dict,
}

impl Script {
    fn run(&self, cx: &Context, host: Option<Writer>, name: &str) -> Result<Report> {
        self.execution.ensure_cwd()?;
        let (first_word, args) = name.split_once(' ').unwrap_or((name, ""));
        let source = self.source.clone().unwrap_or_else(|| Source::new(first_word));
        let prepared = self.text.prepare(cx, &source, args, &self.execution.options, &self.variables)?;
        self.execution.run(cx, host, &prepared.line, format!("Command '{name}' run"))
    }
}

impl State for Script {
    type Change = ();
    const AUDITABLE: bool = false;

    fn review(&self, cx: &Context) -> Result<()> {
        review_extras::<Self>(cx, "cmd.script", &self.variables, self.text.template.language().is_some())
    }

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        self.review(cx)?;
        let name = &self.name;
        let preview = Report::new(format!("Command '{name}' would have been executed"), dict! { "cmd" => name });
        self.execution.check(cx, preview, |test_name| self.run(cx, None, test_name))
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        self.run(cx, Some(host), &self.name)
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<()>>> {
        self.check(cx).map(Some)
    }
}

zester_kit::waiting! {
    /// Like `cmd.script`, but only when a watched state has changed.
    WaitScript for Script
}

#[derive(Params)]
struct Call {
    /// The script's path or URL.
    source: Source,
    #[param(flatten)]
    text: Text,
    /// The environment of a `salt://` URL.
    saltenv: Option<String>,
    #[param(flatten)]
    options: Options,
}

/// Fetches a script, runs it, and returns its `pid`, `retcode`, `stdout` and `stderr`.
#[function("cmd.script", lenient)]
fn script(cx: &Scope, #[param(flatten)] mut call: Call) -> Result<Dict> {
    if let Some(saltenv) =
        call.saltenv.filter(|_| call.source.url.starts_with("salt://") && !call.source.url.contains('?'))
    {
        call.source.url += &format!("?saltenv={saltenv}");
    }
    let prepared = call.text.prepare(cx, &call.source, "", &call.options, &Dict::new())?;
    Ok(finish(cx, &prepared.line, &call.options)?.to_dict())
}

/// Fetches a script, runs it, and returns its exit status.
#[function("cmd.script_retcode", lenient)]
fn script_retcode(cx: &Scope, #[param(flatten)] call: Call) -> Result<Option<Value>> {
    Ok(script(cx, call)?.get("retcode"))
}
