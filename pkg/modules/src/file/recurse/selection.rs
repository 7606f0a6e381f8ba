//! Which files, directories and links of the roots a `file.recurse` deploys, and where.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use zester_fileserver::{Listing, SaltUrl};
use zester_state::prelude::*;

use crate::file::clean::{Pattern, matches_any};
use zester_kit::files::path;
use zester_kit::source::Source;

/// How many links in a row the kernel follows.
const MOST_LINKS: usize = 40;

/// What is taken from the roots.
#[derive(Params)]
pub struct Selection {
    /// The `salt://` directory. Of several, the first that exists is used.
    source: Vec<String>,
    /// Use every source that exists. Where two have one path, the earlier wins.
    #[param(default)]
    merge: bool,
    /// Take only the paths that match, relative to the source.
    #[param(default)]
    include_pat: Vec<Pattern>,
    /// Leave out the paths that match, which `clean` then spares too.
    #[param(default)]
    pub exclude_pat: Vec<Pattern>,
    /// How many levels of directories to descend. 0 takes only the source's own files.
    maxdepth: Option<usize>,
    /// Make directories that get no file too.
    #[param(default)]
    include_empty: bool,
    /// Copy links as links, and not as what they lead to.
    #[param(default)]
    keep_symlinks: bool,
}

/// By path on the host.
#[derive(Default)]
pub struct Selected {
    pub files: BTreeMap<PathBuf, Source>,
    /// Those that directly hold a file, and with `include_empty` all.
    pub directories: BTreeSet<PathBuf>,
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Every directory on the way to something selected.
    ways: BTreeSet<PathBuf>,
}

impl Selected {
    pub fn paths(self) -> impl Iterator<Item = PathBuf> {
        self.files.into_keys().chain(self.directories).chain(self.links.into_keys())
    }

    /// Takes the place, unless a file or link is at or above it, or a directory is at it.
    fn claim(&mut self, path: &Path, as_directory: bool) -> bool {
        let is_taken = path.ancestors().any(|it| self.files.contains_key(it) || self.links.contains_key(it))
            || (!as_directory && self.ways.contains(path));
        if !is_taken {
            self.ways.extend(path.ancestors().skip(usize::from(!as_directory)).map(Path::to_owned));
        }
        !is_taken
    }
}

impl Selection {
    pub fn select(&self, cx: &Context, root: &Path) -> Result<Selected> {
        let (mut selected, mut found_any) = (Selected::default(), false);
        for source in &self.source {
            let Some(url) = SaltUrl::parse(source) else {
                fail!("Invalid source '{}' (must be a salt:// URI)", Source::new(source))
            };
            let saltenv = zester_kit::source::environment(cx, &url);
            let listing = cx.files().listing(&saltenv)?;
            let folder = path::normalised(url.path.as_ref()).to_string_lossy().into_owned();
            if (folder.is_empty() || listing.dirs.binary_search(&folder).is_ok()) && (self.merge || !found_any) {
                found_any = true;
                let prefix = if folder.is_empty() { folder } else { folder + "/" };
                self.add(&listing, &prefix, &saltenv, root, &mut selected)?;
            }
        }
        if !found_any {
            fail!("none of the specified sources were found");
        }
        Ok(selected)
    }

    /// Where an entry of the roots goes, if it is taken.
    fn destination(&self, entry: &str, prefix: &str, root: &Path) -> Result<Option<PathBuf>> {
        let Some(relative) = entry.strip_prefix(prefix) else { return Ok(None) };
        let is_taken = !relative.split('/').any(|part| matches!(part, "" | ".."))
            && self.maxdepth.is_none_or(|deepest| relative.matches('/').count() <= deepest)
            && (self.include_pat.is_empty() || matches_any(&self.include_pat, relative)?)
            && !matches_any(&self.exclude_pat, relative)?;
        Ok(is_taken.then(|| root.join(relative)))
    }

    fn add(&self, listing: &Listing, prefix: &str, saltenv: &str, root: &Path, into: &mut Selected) -> Result<()> {
        let links = listing.links.iter().filter(|(link, _)| self.keep_symlinks && link.starts_with(prefix));
        let mut links: BTreeMap<_, _> = links.map(|(link, target)| (Path::new(link), Path::new(target))).collect();
        let spanned: BTreeSet<_> = links.keys().copied().collect();
        // An earlier source may have put a file where this one has the directory that a link leads to, or the reverse.
        links.retain(|link, target| {
            let aim = path::normalised(&path::parent(link).join(target));
            let Ok(place) = aim.strip_prefix(prefix).map(|relative| root.join(relative)) else { return true };
            let is_directory = listing.dirs.binary_search(&aim.to_string_lossy().into_owned()).is_ok();
            if is_directory { !into.files.contains_key(&place) } else { !into.ways.contains(&place) }
        });
        let is_linked = |entry: &Path| entry.ancestors().any(|above| spanned.contains(above));
        let below = |entries: &'_ [String]| {
            let rest = entries.iter().skip(entries.partition_point(|entry| entry.as_str() < prefix));
            rest.take_while(|entry| entry.starts_with(prefix))
                .filter(|it| !is_linked(it.as_ref()))
                .cloned()
                .collect::<Vec<_>>()
        };
        // A link that dangles or leaves the roots is not served. It fails as a missing file, and is not just skipped.
        let is_listed = |link| listing.files.binary_search(link).is_ok() || listing.dirs.binary_search(link).is_ok();
        let unserved: Vec<_> = listing.links.keys().filter(|link| !is_listed(link)).cloned().collect();
        for file in below(&listing.files).into_iter().chain(below(&unserved)) {
            if let Some(path) = self.destination(&file, prefix, root)?.filter(|path| into.claim(path, false)) {
                into.directories.insert(path::parent(&path).to_owned());
                into.files.insert(path, Source::new(format!("salt:///{file}?saltenv={saltenv}")));
            }
        }
        for folder in below(if self.include_empty { &listing.dirs } else { &[] }) {
            let path = self.destination(&folder, prefix, root)?.filter(|path| into.claim(path, true));
            into.directories.extend(path);
        }
        for (link, target) in links.iter().filter(|(link, _)| !is_linked(path::parent(link))) {
            let Some(path) = self.destination(&link.to_string_lossy(), prefix, root)? else { continue };
            // A link to a directory that is left out as empty would dangle.
            let follow = |link: &Path, target: &Path| path::normalised(&path::parent(link).join(target));
            let chain = std::iter::successors(Some(follow(link, target)), |aim| Some(follow(aim, links.get(&**aim)?)));
            let aim = chain.take(MOST_LINKS).last().unwrap_or_default();
            let is_left_out = !self.include_empty
                && !is_linked(&aim)
                && listing.dirs.binary_search(&aim.to_string_lossy().into_owned()).is_ok()
                && aim.strip_prefix(prefix).is_ok_and(|relative| !into.ways.contains(&root.join(relative)));
            if !is_left_out && into.claim(&path, false) {
                into.links.insert(path, target.to_path_buf());
            }
        }
        Ok(())
    }
}
