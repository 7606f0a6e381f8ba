use std::path::{Path, PathBuf};

use zester_host::process::{Command, Output, split_words};
use zester_kit::files::path;
use zester_kit::source::{Fetching, Source, Template};
use zester_state::Mode;
use zester_state::prelude::*;

/// These choose where patch writes, or skip its checks.
const RESERVED: [&str; 14] = [
    "-N",
    "--forward",
    "-r",
    "--reject-file",
    "-o",
    "--output",
    "-i",
    "--input",
    "-d",
    "--directory",
    "-b",
    "-B",
    "--backup",
    "--prefix",
];

/// Applies a patch to a file or a directory, unless it has been applied. It applies whole or not at all.
#[derive(Params)]
#[params(lenient, no_effect = "hash dry_run_first")]
pub struct Patch {
    /// The absolute path of the file, or of the directory that the patch's paths start in.
    name: String,
    /// Where the patch comes from. Of several sources, the first that exists is used.
    source: Vec<Source>,
    #[param(flatten)]
    fetching: Fetching,
    #[param(flatten)]
    template: Template,
    /// More options for `patch`.
    #[param(default)]
    options: String,
    /// Where to keep the hunks that do not apply.
    reject_file: Option<String>,
    /// How many leading parts of the patch's paths to drop.
    strip: Option<u32>,
}

pub enum Change {
    Apply {
        command: Command,
        paths: Vec<PathBuf>,
    },
    /// The state fails, and leaves only this file.
    Reject {
        command: Command,
        file: PathBuf,
    },
}

fn outcome(output: &Output) -> Dict {
    dict! { "pid" => i64::from(output.pid), "retcode" => output.retcode(), "stdout" => output.stdout.text(), "stderr" => output.stderr.text() }
}

fn refusal(output: &Output, advice: &str) -> Error {
    let said = [output.stdout.text(), output.stderr.text()].join("\n");
    Error::new(format_args!(
        "Patch would not apply cleanly, no changes made. Results of dry-run are below.{advice}\n\n{}",
        said.trim()
    ))
}

/// What to save first. Where a patch may add, remove or rename files, that is the whole directory.
fn paths_at_stake(cx: &Context, top: &Path, patch: &[u8], trial: &Output) -> Result<Vec<PathBuf>> {
    let (said, patch) = (trial.stdout.text(), String::from_utf8_lossy(patch));
    let named = said.lines().filter_map(|line| line.strip_prefix("checking file ")).map(|name| top.join(name));
    let paths: std::collections::BTreeSet<_> = named.collect();
    let are_files =
        paths.iter().all(|path| cx.host.lstat(path).is_ok_and(|found| found.is_some_and(|it| it.is_file())));
    let is_plain = are_files
        && !paths.is_empty()
        && !["/dev/null", "\t1970-01-01", "\t1969-12-31"].iter().any(|it| patch.contains(it));
    if is_plain { paths.iter().map(|path| Ok(cx.host.real_path(path)?)).collect() } else { Ok(vec![top.to_owned()]) }
}

impl Patch {
    fn command(&self, target: &Path, is_directory: bool, patch: &[u8]) -> Result<Command> {
        let options = split_words(&self.options)?;
        let barred: Vec<_> =
            options.iter().filter(|word| RESERVED.iter().any(|start| word.starts_with(start))).cloned().collect();
        if !barred.is_empty() {
            fail!("The following CLI options are not allowed: {}", barred.join(", "));
        }
        let command = Command::new("patch")
            .args(["--batch", "--no-backup-if-mismatch", "--quoting-style=literal"])
            .env("LC_ALL", "C");
        let command = command.args(self.strip.map(|count| format!("--strip={count}"))).args(options).stdin(patch);
        Ok(if is_directory { command.cwd(target) } else { command.arg(target).cwd("/") })
    }

    fn text(&self, cx: &Context, target: &Path) -> Result<Vec<u8>> {
        let source = Source::first_of(cx, &self.source, &self.fetching)?;
        let digest = source.digest(cx, &self.fetching, "")?;
        match self.template.language() {
            Some(language) => self.template.render(
                cx,
                language,
                source,
                (&self.fetching, digest.as_ref()),
                dict! { "name" => target },
            ),
            None => source.fetch_whole(cx, &self.fetching, digest.as_ref()),
        }
        .map_err(|error| error.context("Unable to manage file"))
    }
}

impl State for Patch {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let given = path::absolute(cx, &self.name)?;
        let found = cx.host.stat(&given)?;
        if cx.mode() == Mode::Test && found.is_none() && cx.forecast().may_create(&given) {
            let comment = format!("{} does not exist yet. An earlier state may create it.", given.display());
            return Ok(Check::differs(
                Change::Apply { command: Command::new("patch"), paths: Vec::new() },
                comment,
                Dict::new(),
            ));
        }
        let Some(found) = found else { fail!("{} does not exist", given.display()) };
        let (target, patch) = (cx.host.real_path(&given)?, self.text(cx, &given)?);
        let command = |words: &[&str]| Ok::<_, Error>(self.command(&target, found.is_dir(), &patch)?.args(words));
        let trial = cx.host.ask(&command(&["--forward", "--dry-run"])?.only_reading())?;
        let is_applied = !trial.succeeded()
            && cx.host.ask(&command(&["--reverse", "--force", "--dry-run"])?.only_reading())?.succeeded();
        if !cx.differs("applied", is_applied, true) {
            return Ok(Check::holds("Patch was already applied"));
        }
        let change = match self.reject_file.as_ref().filter(|_| cx.mode() == Mode::Apply) {
            _ if trial.succeeded() => {
                let paths =
                    if found.is_dir() { paths_at_stake(cx, &target, &patch, &trial)? } else { vec![target.clone()] };
                Change::Apply { command: command(&["--forward", "--reject-file=-"])?, paths }
            }
            Some(file) => {
                let file = cx.host.real_path(path::absolute(cx, file)?)?;
                Change::Reject {
                    command: command(&["--forward", "--output=/dev/null", "--reject-file"])?.arg(&file),
                    file,
                }
            }
            None => {
                return Err(refusal(
                    &trial,
                    " Run state again using the reject_file option to save rejects to a persistent file.",
                ));
            }
        };
        Ok(Check::differs(change, "The patch would be applied", outcome(&trial)).foreseeing([Effect::Tree(target)]))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        match change {
            Change::Reject { command, file } => Err(refusal(&host.guarding(&[file], || host.run(&command))?, "")),
            Change::Apply { command, paths } => match host.guarding(&paths, || host.run(&command))? {
                output if output.succeeded() => Ok(Report::new("Patch successfully applied", outcome(&output))),
                output => Err(Error::new("Failed to apply patch").with_changes(outcome(&output))),
            },
        }
    }
}
