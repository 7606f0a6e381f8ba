use zester_host::http::redacted;
use zester_state::prelude::*;

use super::gem::{self, Installing, Ruby};
use super::tool::{or_pending, require_name};

fn is_installed(cx: &Context, ruby: &Ruby, name: &str, version: Option<&str>) -> Result<bool> {
    let command = ruby.tool(cx)?.command(["list", "--local", "--installed", "--exact", name]);
    let output = cx.host.ask(&command.args(version.map(|version| format!("--version={version}"))).only_reading())?;
    // It says "false" with a failing status.
    Ok(output.stdout.text() != "false" && output.checked()?.stdout.text() == "true")
}

/// Installs a Ruby gem.
#[derive(Params)]
pub struct Installed {
    /// Its name.
    name: String,
    #[param(flatten)]
    ruby: Ruby,
    #[param(flatten)]
    how: Installing,
}

impl Installed {
    fn is_there(&self, cx: &Context) -> Result<bool> {
        is_installed(cx, &self.ruby, &self.name, self.how.version.as_deref())
    }
}

impl State for Installed {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        require_name(&self.name)?;
        if !cx.differs("installed", or_pending(cx, self.is_there(cx))?, true) {
            return Ok(Check::holds("Gem is already installed."));
        }
        let preview = format!("The gem {} would have been installed", self.name);
        Ok(Check::differs((), preview, dict! { &self.name => "Installed" }).foreseeing([Effect::AnyPath]))
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        self.how
            .run(host, &self.ruby.tool(cx)?, vec![self.name.clone()])
            .map_err(|it| it.context("Could not install gem"))?;
        Ok(Report::new("Gem was successfully installed", dict! { &self.name => "Installed" }))
    }
}

/// Uninstalls every version of a Ruby gem, unless another depends on it.
#[derive(Params)]
pub struct Removed {
    /// Its name.
    name: String,
    #[param(flatten)]
    ruby: Ruby,
}

impl State for Removed {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        require_name(&self.name)?;
        if !cx.differs("installed", or_pending(cx, is_installed(cx, &self.ruby, &self.name, None))?, false) {
            return Ok(Check::holds("Gem is not installed."));
        }
        Ok(Check::differs(
            (),
            format!("The gem {} would have been removed", self.name),
            dict! { &self.name => "Removed" },
        ))
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        let removed = gem::remove(cx, host, &self.ruby.tool(cx)?, std::slice::from_ref(&self.name));
        removed.map_err(|error| error.context("Could not remove gem"))?;
        Ok(Report::new("Gem was successfully removed.", dict! { &self.name => "Removed" }))
    }
}

/// One source of gems.
#[derive(Params)]
struct Source {
    /// Its URL.
    name: String,
    #[param(flatten)]
    ruby: Ruby,
}

impl Source {
    /// As `gem` lists it, which may be with another ending.
    fn listed(&self, cx: &Context) -> Result<Option<String>> {
        Ok(self.ruby.sources(cx)?.into_iter().find(|url| url.trim_end_matches('/') == self.name.trim_end_matches('/')))
    }

    fn changes(&self, is_wanted: bool) -> Dict {
        dict! { redacted(&self.name) => if is_wanted { "Installed" } else { "Removed" } }
    }

    fn check(&self, cx: &Context, is_wanted: bool) -> Result<Check<String>> {
        let (listed, word) = (or_pending(cx, self.listed(cx))?, if is_wanted { "added" } else { "removed" });
        if !cx.differs("listed", listed.is_some(), is_wanted) {
            return Ok(Check::holds(format!("Gem source is already {word}.")));
        }
        let preview = format!("The gem source {} would have been {word}.", redacted(&self.name));
        Ok(Check::differs(listed.unwrap_or_else(|| self.name.clone()), preview, self.changes(is_wanted)))
    }

    fn apply(&self, url: &str, cx: &Context, host: Writer, is_wanted: bool) -> Result<Report> {
        let (verb, word) = if is_wanted { ("add", "added") } else { ("remove", "removed") };
        let said = self.ruby.change_sources(cx, host, verb, url)?;
        if self.listed(cx)?.is_some() != is_wanted {
            return Err(Error::new(format_args!("Could not {verb} gem source: {said}")).at_verification());
        }
        Ok(Report::new(format!("Gem source was successfully {word}."), self.changes(is_wanted)))
    }
}

/// Adds a source of gems.
#[derive(Params)]
pub struct SourceAdded {
    #[param(flatten)]
    source: Source,
}

/// Removes a source of gems.
#[derive(Params)]
pub struct SourceRemoved {
    #[param(flatten)]
    source: Source,
}

impl State for SourceAdded {
    type Change = String;

    fn check(&self, cx: &Context) -> Result<Check<String>> {
        self.source.check(cx, true)
    }

    fn apply(&self, url: String, cx: &Context, host: Writer) -> Result<Report> {
        self.source.apply(&url, cx, host, true)
    }
}

impl State for SourceRemoved {
    type Change = String;

    fn check(&self, cx: &Context) -> Result<Check<String>> {
        self.source.check(cx, false)
    }

    fn apply(&self, url: String, cx: &Context, host: Writer) -> Result<Report> {
        self.source.apply(&url, cx, host, false)
    }
}
