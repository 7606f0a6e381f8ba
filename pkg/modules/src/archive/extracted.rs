use std::path::{Path, PathBuf};

use zester_host::archive::{Archive, Contents, Format};
use zester_host::files::Attributes;
use zester_state::Mode;
use zester_state::prelude::*;

use super::format::{FormatName, format_of};
use super::layout::{self, Survey};
use super::options::Options;
use super::stamp::Stamp;
use zester_host::process::own_uid;
use zester_kit::files::access::{Access, Owners};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};
use zester_kit::source::{Digest, Fetched, Fetching, Source, fingerprint};

/// Unpacks a tar or zip archive, unless all its members are there. No member can leave the target.
#[derive(Params)]
#[params(lenient, unsupported = "excludes", no_effect = "list_options use_cmd_unzip makedirs")]
pub struct Extracted {
    /// The directory to unpack into. It is made if it is missing.
    name: String,
    /// The archive. Of several sources, the first that exists is used.
    source: Vec<Source>,
    #[param(flatten)]
    fetching: Fetching,
    /// Unpack again when `source_hash` changes.
    #[param(default)]
    source_hash_update: bool,
    /// Look no further if an archive with this `source_hash` has been unpacked here.
    #[param(default)]
    skip_files_list_verify: bool,
    /// The format, if the source's name does not tell.
    archive_format: Option<FormatName>,
    /// The password of a zip archive.
    #[param(secret)]
    password: Option<String>,
    /// Options in the manner of `tar` or `unzip`, such as `--strip-components`, `--exclude`, `--transform` and members' names.
    #[param(default)]
    options: String,
    /// Remove what is in a member's place and has another type.
    #[param(default)]
    force: bool,
    /// Unpack on every run.
    #[param(default)]
    overwrite: bool,
    /// Before unpacking, remove what is at the archive's top-level paths.
    #[param(default)]
    clean: bool,
    /// Before unpacking, remove the whole directory.
    #[param(default)]
    clean_parent: bool,
    #[param(flatten)]
    owners: Owners,
    /// Apply `user` and `group` to this path, and not to the archive's members.
    enforce_ownership_on: Option<String>,
    /// Do nothing if this path exists.
    if_missing: Option<String>,
    /// List only this many members in the changes. `true` is 100.
    trim_output: Option<Value>,
    /// Give the members of a zip archive their recorded modes.
    #[param(default = true)]
    extract_perms: bool,
    /// Refuse an archive that is not all in one directory.
    #[param(default = true)]
    enforce_toplevel: bool,
}

pub enum Change {
    Ownership(Work),
    Extraction(Box<Extraction>),
}

pub struct Extraction {
    package: Package,
    contents: Contents,
    target: PathBuf,
    access: Access,
    /// Clears the way and makes the target.
    preparation: Work,
    stamp: Option<Stamp>,
    comment: String,
}

/// An archive at hand, with the way to read it.
struct Package {
    file: Fetched,
    format: Format,
    options: Options,
}

impl Extracted {
    fn validate(&self, cx: &Context, target: &Path) -> Result<()> {
        if self.skip_files_list_verify && self.fetching.skip_verify {
            fail!("Only one of \"skip_files_list_verify\" and \"skip_verify\" can be set to True");
        } else if self.clean && self.clean_parent {
            fail!("Only one of 'clean' and 'clean_parent' can be set to True");
        } else if cx.host.stat(target)?.is_some_and(|found| !found.is_dir()) {
            fail!("{} exists and is not a directory", target.display());
        } else if self
            .enforce_ownership_on
            .as_ref()
            .is_some_and(|it| !path::normalised(it.as_ref()).starts_with(target))
        {
            fail!("Value for 'enforce_ownership_on' must be within {}/", target.display());
        } else if self.source_hash_update && self.fetching.source_hash.is_none() {
            cx.warn("The 'source_hash_update' argument is ignored when 'source_hash' is not also specified.");
        }
        Ok(())
    }

    fn package(&self, cx: &Context, source: &Source, digest: Option<&Digest>) -> Result<Package> {
        let format = format_of(source, self.archive_format)?;
        if self.password.is_some() && format != Format::Zip {
            fail!("The 'password' argument is only supported for zip archives");
        }
        let options = Options::parse(&self.options, format, source.file_name())?;
        let is_trusted = self.fetching.skip_verify && !self.fetching.use_etag && !self.fetching.checks_signatures();
        let earlier = source.cached(cx).filter(|_| is_trusted);
        let file = earlier.map_or_else(|| source.fetch_expecting(cx, &self.fetching, digest), Ok)?;
        Ok(Package { file, format, options })
    }

    fn reading<T>(&self, package: &Package, read: impl FnOnce(&Archive) -> zester_host::Result<T>) -> Result<T> {
        let Package { file, format, options } = package;
        let renames = |name: &Path, naming| {
            options.renamed(name, naming).map_err(|error| zester_host::Error::Refused(error.message))
        };
        let mode_mask = if options.no_same_permissions { 0o777 & !zester_host::current_umask() } else { 0o7777 };
        Ok(read(&Archive {
            path: file.path(),
            format: *format,
            password: self.password.as_deref(),
            strip_components: options.strip_components,
            top: options.top.as_deref(),
            selects: &|name| options.selects(name),
            renames: &renames,
            same_owner: own_uid() == 0 && !options.no_same_owner,
            numeric_owner: options.numeric_owner,
            mode_mask: (self.extract_perms || *format == Format::Tar).then_some(mode_mask),
            same_time: !options.touch,
            ignore_zeros: options.ignore_zeros,
        })?)
    }

    fn contents(&self, cx: &Context, package: &Package, source: &Source) -> Result<Contents> {
        let contents = self.reading(package, |archive| archive.contents(&cx.host)).map_err(|it| it.context(source))?;
        // As in Salt, it is enough that the archive has one directory before its members are renamed.
        let had_one_top = || {
            let unrenamed = |archive: &Archive| Archive { renames: &|_, _| Ok(None), ..*archive }.contents(&cx.host);
            package.options.has_renaming() && self.reading(package, unrenamed).is_ok_and(|it| layout::has_one_top(&it))
        };
        if contents.members.is_empty() {
            fail!("No files were extracted from {source}");
        } else if self.enforce_toplevel && !layout::has_one_top(&contents) && !had_one_top() {
            fail!(
                "Archive does not have a single top-level directory. To allow this archive to be extracted, set \
                 'enforce_toplevel' to False."
            );
        }
        Ok(contents)
    }

    fn stamp(&self, source: &Source, target: &Path, digest: Option<&Digest>) -> Option<Stamp> {
        let hash = digest.filter(|_| self.source_hash_update || self.skip_files_list_verify)?.hex.clone();
        Some(Stamp { name: fingerprint(&format!("{source}\n{}", target.display())), hash })
    }

    fn ownership(&self, cx: &Context, contents: &Contents, target: &Path, access: &Access) -> Result<Work> {
        let chosen = self.enforce_ownership_on.as_ref().map(|path| vec![path::normalised(path.as_ref())]);
        layout::ownership(cx, &chosen.unwrap_or_else(|| layout::tops(contents, target)), access)
    }

    fn preparation(
        &self,
        cx: &Context,
        contents: &Contents,
        target: &Path,
        survey: Survey,
        access: &Access,
    ) -> Result<Work> {
        let mut doomed = match () {
            () if self.clean_parent => vec![target.to_owned()],
            () if self.clean => layout::tops(contents, target),
            () if self.force || survey.mistyped.is_empty() => {
                survey.mistyped.iter().map(|it| target.join(it)).collect()
            }
            () => fail!(
                "The below paths (relative to {}/) exist, but are the incorrect type (file instead of directory, symlink \
                 instead of file, etc.). To proceed with extraction, set 'force' to True. Note that this will remove these \
                 paths before extracting.\n{}",
                target.display(),
                survey.mistyped.iter().map(|path| format!("\n- {}", path.display())).collect::<String>()
            ),
        };
        doomed.retain(|path| path.symlink_metadata().is_ok());
        let mut work = Work::default();
        work.actions.extend(doomed.iter().cloned().map(Action::Remove));
        work.changes.extend((!doomed.is_empty()).then(|| ("removed".into(), doomed.into())));
        if self.clean_parent || cx.host.stat(target)?.is_none() {
            let attributes = Attributes { uid: access.attributes().uid, ..Attributes::default() };
            work.push(Action::MakeDirectories(target.to_owned(), attributes));
            work.changes.insert("directories_created", vec![target.join("")]);
        }
        let most =
            self.trim_output.as_ref().filter(|most| most.is_true()).map(|most| usize::from_arg(most).unwrap_or(100));
        let names: Value =
            layout::named(contents).take(most.unwrap_or(usize::MAX)).map(|member| &member.name).collect();
        work.changes.insert("extracted_files", names);
        Ok(work)
    }

    fn compare(&self, cx: &Context, source: &Source, target: PathBuf, access: Access) -> Result<Check<Change>> {
        let digest = source.digest(cx, &self.fetching, "")?;
        let stamp = self.stamp(source, &target, digest.as_ref());
        let is_current = stamp.as_ref().map(|stamp| stamp.is_current(&cx.host)).transpose()?.flatten();
        if self.skip_files_list_verify && is_current == Some(true) {
            return Ok(Check::holds(format!("Archive {source} has the same hash as before. Extraction is not needed")));
        }
        let package = self.package(cx, source, digest.as_ref())?;
        let mut contents = self.contents(cx, &package, source)?;
        let survey = Survey::of(cx, &contents, &target)?;
        let reason = match cx.differs("missing or mistyped members", survey.missing + survey.mistyped.len(), 0) {
            true => ", due to absence of one or more files/dirs",
            false if self.source_hash_update && is_current == Some(false) => ", due to source_hash update",
            false if self.overwrite && cx.mode() != Mode::Audit => "",
            false => {
                if let Some(stamp) = stamp.filter(|_| is_current.is_none() && cx.mode() == Mode::Apply) {
                    stamp.adopt(&cx.host)?;
                }
                return Ok(settled(self.ownership(cx, &contents, &target, &access)?));
            }
        };
        if !self.clean && !self.clean_parent && survey.mistyped.is_empty() {
            layout::spare_existing(cx, &mut contents, &target, &package.options)?;
        }
        let preparation = self.preparation(cx, &contents, &target, survey, &access)?;
        let (changes, name) = (preparation.changes.clone(), target.join("").display().to_string());
        let comment = format!("{source} extracted to {name}{reason}");
        let effect = Effect::Tree(target.clone());
        let extraction = Extraction { package, contents, target, access, preparation, stamp, comment };
        let preview = format!("Archive {source} would be extracted to {name}{reason}");
        Ok(Check::differs(Change::Extraction(extraction.into()), preview, changes).foreseeing([effect]))
    }
}

fn settled(ownership: Work) -> Check<Change> {
    const PRESENT: &str = "All files in archive are already present";
    if ownership.actions.is_empty() {
        return Check::holds(PRESENT);
    }
    let preview = format!("{PRESENT}. Ownership would be updated on one or more files/directories.");
    with_work(ownership.proposed(preview, PRESENT))
}

/// The failure of an unpacking, with what stays of the `changes` that were planned.
fn abandoned(error: Error, host: Writer, target: &Path, changes: Dict, placed: Vec<PathBuf>) -> Error {
    changes.remove("extracted_files");
    // A target that is there and empty would satisfy an `if_missing` or a `creates` on the next run.
    let is_unused = changes.contains("directories_created") && host.list(target).is_ok_and(|names| names.is_empty());
    if is_unused && host.remove(target).is_ok() {
        changes.remove("directories_created");
    }
    changes.extend((!placed.is_empty()).then(|| ("extracted_files".into(), placed.into())));
    Error { possibly_changed: true, ..error.with_changes(changes) }
}

fn with_work(check: Check<Work>) -> Check<Change> {
    match check {
        Check::Holds(report) => Check::Holds(report),
        Check::Differs(work, preview) => Check::Differs(Change::Ownership(work), preview),
    }
}

impl State for Extracted {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let target = path::normalised(&path::absolute(cx, &self.name)?);
        self.validate(cx, &target)?;
        if let Some(marker) = &self.if_missing
            && cx.host.stat(path::absolute(cx, marker)?)?.is_some()
        {
            return Ok(Check::holds(format!("Path {marker} exists")));
        }
        let access = self.owners.resolve(cx, None)?;
        let source = Source::first_of(cx, &self.source, &self.fetching)?;
        if source.url.starts_with('/') && cx.host.stat(&source.url)?.is_none() {
            let error = format_args!("Source file '{source}' does not exist");
            return path::lacking(cx, source.url.as_ref(), error).map(with_work);
        }
        self.compare(cx, source, target, access)
    }

    fn apply(&self, change: Change, cx: &Context, host: Writer) -> Result<Report> {
        let Extraction { package, contents, target, access, preparation, stamp, comment } = match change {
            Change::Ownership(work) => return work.perform(host),
            Change::Extraction(extraction) => *extraction,
        };
        let doomed =
            preparation.actions.iter().filter_map(|it| if let Action::Remove(path) = it { Some(path) } else { None });
        contents.check_room(&target, layout::room_taken(cx, doomed)?)?;
        let (changes, mut placed) = (preparation.perform(host)?.changes, Vec::new());
        let owner = if self.enforce_ownership_on.is_none() { access.attributes() } else { Attributes::default() };
        if let Err(error) =
            self.reading(&package, |archive| host.unpack(archive, &contents, &target, owner, &mut placed))
        {
            return Err(abandoned(error, host, &target, changes, placed));
        }
        let finished = (self.ownership(cx, &contents, &target, &access).and_then(|work| work.perform(host)))
            .and_then(|_| stamp.map_or(Ok(()), |stamp| stamp.write(host)));
        match finished {
            Ok(()) => Ok(Report::new(comment, changes)),
            Err(error) => Err(error.with_changes(changes)),
        }
    }
}
