use std::path::PathBuf;

use zester_kit::edit::diff;
use zester_kit::files::regular::{backup, review_extras};
use zester_kit::files::work::Work;
use zester_kit::pending;
use zester_kit::source::{Fetching, Source, Template};
use zester_state::prelude::*;

use super::table;

/// Keeps a whole crontab as a file has it.
#[derive(Params)]
#[params(lenient)]
pub struct File {
    /// Where the crontab comes from. Of several sources, the first that exists is used.
    name: Vec<Source>,
    /// Whose crontab.
    #[param(default = "root")]
    user: String,
    #[param(flatten)]
    fetching: Fetching,
    #[param(flatten)]
    template: Template,
    /// Replace a crontab that has something in it.
    #[param(default = true)]
    replace: bool,
    /// `minion` keeps a copy of the old crontab under `file_backup` in the cache directory.
    backup: Option<String>,
    /// Further variables for the template.
    #[param(rest)]
    variables: Dict,
}

impl File {
    fn content(&self, cx: &Context) -> Result<Vec<u8>> {
        let (how, source) = (&self.fetching, Source::first_of(cx, &self.name, &self.fetching)?);
        let digest = if source.url.starts_with("salt://") { None } else { source.digest(cx, how, "")? };
        let Some(language) = self.template.language() else { return source.fetch_whole(cx, how, digest.as_ref()) };
        let variables = dict! { "source" => source.to_string(), "user" => &self.user };
        variables.extend(self.variables.iter());
        self.template.render(cx, language, source, (how, digest.as_ref()), variables)
    }
}

impl State for File {
    /// The new crontab, with the work that goes before it.
    type Change = (Vec<u8>, Work);

    fn review(&self, cx: &Context) -> Result<()> {
        review_extras::<Self>(cx, "cron.file", &self.variables, self.template.language().is_some())
    }

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        self.review(cx)?;
        let user = &self.user;
        let found = table::bytes_of(&cx.host, user)?;
        if cx.host.user_named(user)?.is_none() && !pending::user(cx, user) {
            fail!("Could not identify group for user {user}");
        } else if !self.replace && !found.trim_ascii().is_empty() {
            return Ok(Check::holds(format!("User {user} already has a crontab. No changes made")));
        }
        let content = self.content(cx).and_then(|content| table::as_cron_reads(&content));
        let wanted = content.map_err(|error| error.context("Unable to manage file"))?;
        let differs = found != wanted;
        cx.note("content", differs, || (if differs { "differs" } else { "as declared" }.into(), "as declared".into()));
        if !differs {
            return Ok(Check::holds(format!("Crontab for user {user} is in the correct state")));
        }
        let mut work = Work::default();
        work.changes.insert("diff", diff::describe(&found, &wanted));
        work.actions.extend(backup(cx, &table::spool_file(user), self.backup.as_deref()).filter(|_| !found.is_empty()));
        let changes = work.changes.clone();
        Ok(Check::differs((wanted, work), format!("Crontab for user {user} is set to be updated"), changes))
    }

    fn apply(&self, (content, work): Self::Change, _: &Context, host: Writer) -> Result<Report> {
        let (user, changes) = (&self.user, work.perform(host)?.changes);
        let installed = table::install(host, user, content).and_then(|output| Ok(output.checked()?));
        installed.map_err(|error| error.context(format_args!("Unable to update user {user} crontab")))?;
        Ok(Report::new(format!("Crontab for user {user} was updated"), changes))
    }
}

/// Makes a local file an account's crontab, and gives what `crontab` said.
#[function("cron.write_cron_file_verbose")]
fn write_cron_file_verbose(cx: &Scope, user: String, path: PathBuf) -> Result<Dict> {
    let output = table::install(cx.writer()?, &user, table::as_cron_reads(&cx.host.read(path)?)?)?;
    cx.set_retcode(output.retcode());
    let (stdout, stderr) = (output.stdout.text(), output.stderr.text());
    Ok(dict! { "pid" => output.pid, "retcode" => output.retcode(), "stdout" => stdout, "stderr" => stderr })
}

/// Makes a local file an account's crontab, and tells whether `crontab` accepted it.
#[function("cron.write_cron_file")]
fn write_cron_file(cx: &Scope, user: String, path: PathBuf) -> Result<bool> {
    Ok(write_cron_file_verbose(cx, user, path)?.get("retcode").is_some_and(|status| !status.is_true()))
}
