use std::path::Path;

use zester_host::files::Stat;
use zester_state::prelude::*;

use super::accumulated;
use super::contents::Contents;
use super::ignored::Ignored;
use super::marks::{Marking, Marks};
use zester_kit::files::access::{Access, FileMode, Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::regular::{Checking, Regular, Replacing, review_extras};
use zester_kit::files::work::Body;
use zester_kit::source::{Fetching, Source, Template};

/// Keeps a file's content, owner and mode.
#[derive(Params)]
#[params(lenient, no_effect = "env win_owner win_perms win_deny_perms win_inheritance win_perms_reset")]
pub struct Managed {
    /// The file's absolute path.
    #[param(alias = "path")]
    name: String,
    /// Where the content comes from. Of several sources, the first that exists is used.
    #[param(default)]
    source: Vec<Source>,
    #[param(flatten)]
    fetching: Fetching,
    #[param(flatten)]
    contents: Contents,
    #[param(flatten)]
    template: Template,
    #[param(flatten)]
    owners: Owners,
    /// The mode. `keep` takes the source's.
    mode: Option<FileMode>,
    /// Make missing directories above the file.
    #[param(default)]
    makedirs: bool,
    /// The mode of those directories. By default it follows from `mode`.
    dir_mode: Option<Permissions>,
    /// Replace the content of a file that exists.
    #[param(default = true)]
    replace: bool,
    /// Create the file if it is missing.
    #[param(default = true)]
    create: bool,
    #[param(flatten)]
    replacing: Replacing,
    #[param(flatten)]
    checking: Checking,
    #[param(flatten)]
    ignored: Ignored,
    #[param(flatten)]
    marks: Marks,
    /// Further variables for the template.
    #[param(rest)]
    variables: Dict,
}

/// How one file gets its content from a source.
pub struct Sourcing<'a> {
    pub fetching: &'a Fetching,
    pub template: &'a Template,
    pub extras: &'a Dict,
    pub mode: Option<FileMode>,
}

impl Sourcing<'_> {
    pub fn fixed_mode(&self) -> Option<Permissions> {
        if let Some(FileMode::Fixed(mode)) = self.mode { Some(mode) } else { None }
    }

    /// What Salt gives the template of a file.
    fn variables(&self, cx: &Context, path: &Path, source: Option<&Source>, access: &Access) -> Dict {
        let name = |account: &Option<(u32, Value)>| account.as_ref().map(|(_, name)| name.clone());
        let variables = dict! {
            "name" => path,
            "source" => source.map(Source::to_string),
            "user" => name(&access.user),
            "group" => name(&access.group),
            "mode" => access.mode,
            "attrs" => (),
        };
        variables.extend(self.extras.iter());
        variables.extend(accumulated::for_template(cx, path).map(|texts| ("accumulator".into(), texts.into())));
        variables
    }

    /// `None` if the file has the source's hash already, which spares the download.
    pub fn body(&self, cx: &Context, file: &Regular, source: &Source, access: &mut Access) -> Result<Option<Body>> {
        // As in Salt, a list of sources can end in a download whose hash does not bind the files from the roots.
        let is_hashed = !source.url.starts_with("salt://") || self.fetching.source_hash_sig.is_some();
        let target = || file.path.file_name().unwrap_or_default().to_string_lossy();
        let digest = if is_hashed { source.digest(cx, self.fetching, &target())? } else { None };
        let body = match (self.template.language(), &digest) {
            // Each run would render what the last one wrote.
            (Some(_), _) if source.is_file(cx, file.path)? => fail!("Source file cannot be the same as destination"),
            (Some(language), _) => {
                let variables = self.variables(cx, file.path, Some(source), access);
                Some(Body::from(self.template.render(
                    cx,
                    language,
                    source,
                    (self.fetching, digest.as_ref()),
                    variables,
                )?))
            }
            (None, Some(digest)) if file.found.is_some_and(|it| it.is_file()) && digest.matches(file.path)? => None,
            (None, _) => Some(Body::Fetched(source.fetch_expecting(cx, self.fetching, digest.as_ref())?)),
        };
        if matches!(self.mode, Some(FileMode::Keep)) {
            access.mode = source.mode(cx)?.map(Permissions);
        }
        Ok(body)
    }
}

impl Managed {
    fn is_cosmetic(&self, cx: &Context, file: &Regular, body: Option<&Body>, access: &Access) -> Result<bool> {
        let is_right = |found: Stat| found.is_file() && access.differences(&found).is_empty();
        Ok(match body.filter(|_| self.ignored.is_anything() && file.found.is_some_and(is_right)) {
            None | Some(Body::Secret(_)) => false,
            Some(Body::Bytes(new)) => self.ignored.covers(&cx.host.read(file.path)?, new),
            Some(Body::Fetched(new)) => self.ignored.covers(&cx.host.read(file.path)?, &new.read()?),
        })
    }

    fn validate(&self, cx: &Context, has_source: bool) -> Result<()> {
        self.review(cx)?;
        let others = "cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'";
        match self.contents.is_given()? {
            true if has_source => fail!("'source' {others}"),
            true if matches!(self.mode, Some(FileMode::Keep)) => fail!("Mode preservation {others}"),
            _ if self.name.ends_with('/') => fail!("Specified target {} is a directory", self.name),
            _ => Ok(()),
        }
    }
}

impl State for Managed {
    type Change = Marking;

    const TAKES_CHECK_CMD: bool = true;
    const WRITES_ITS_NAME: bool = true;

    fn review(&self, cx: &Context) -> Result<()> {
        review_extras::<Self>(cx, "file.managed", &self.variables, self.template.language().is_some())
    }

    fn check(&self, cx: &Context) -> Result<Check<Marking>> {
        let has_source = self.source.iter().any(|source| !source.url.is_empty());
        self.validate(cx, has_source)?;
        let path = path::absolute(cx, &self.name)?;
        if !self.create && !cx.host.stat(&path)?.is_some_and(|found| found.is_file()) {
            return Ok(Check::holds(format!("File {} is not present and is not set for creation", path.display())));
        }
        let file = Regular::look(cx, &path, &self.replacing)?;
        file.refuse_other_kinds(cx)?;
        let Self { fetching, template, variables: extras, mode, .. } = self;
        let sourcing = Sourcing { fetching, template, extras, mode: *mode };
        let mut access = self.owners.resolve(cx, sourcing.fixed_mode())?;
        let contents = self.contents.body(cx, template, || sourcing.variables(cx, &path, None, &access))?;
        let keeps_content = file.found.is_some() && !(self.replace && (has_source || contents.is_some()));
        let body = match &self.source[..] {
            _ if keeps_content => None,
            _ if !has_source => contents,
            [local] if local.url.starts_with('/') && cx.host.stat(&local.url)?.is_none() => {
                let error = format_args!("Unable to manage file: Local file source {local} does not exist");
                return self.marks.added_to(cx, &path, file.links(), path::lacking(cx, local.url.as_ref(), error)?);
            }
            sources => Source::first_of(cx, sources, fetching)
                .and_then(|source| sourcing.body(cx, &file, source, &mut access))
                .map_err(|error| error.context("Unable to manage file"))?,
        };
        let is_cosmetic = self.is_cosmetic(cx, &file, body.as_ref(), &access)?;
        let mut work = file.plan(cx, body, &access, self.makedirs.then_some(self.dir_mode))?;
        work.iter_mut().for_each(|work| work.is_cosmetic = is_cosmetic);
        let check = match work {
            None if keeps_content => {
                Check::holds(format!("File {} exists with proper permissions. No changes made.", path.display()))
            }
            work => file.conclude(work, &self.checking),
        };
        self.marks.added_to(cx, &path, file.links(), check)
    }

    fn apply(&self, marking: Marking, cx: &Context, host: Writer) -> Result<Report> {
        marking.perform(cx, host)
    }
}
