//! The cache of downloads. A revert leaves it as it is.

use std::path::PathBuf;

use zester_kit::source::{Algorithm, Digest, Fetching, Source};
use zester_state::prelude::*;

/// Keeps a download in the cache, for `cp.is_cached` to find. Of any other source it only checks that it is there.
#[derive(Params)]
pub struct Cached {
    /// The URL or path.
    name: Source,
    #[param(flatten)]
    fetching: Fetching,
}

impl State for Cached {
    type Change = Option<Digest>;

    fn check(&self, cx: &Context) -> Result<Check<Option<Digest>>> {
        let (source, digest) = (&self.name, self.name.digest(cx, &self.fetching, "")?);
        let is_current = match (source.cached(cx), &digest) {
            (Some(copy), Some(digest)) => digest.matches(copy.path())?,
            _ => !source.is_download(),
        };
        if cx.differs("cached", is_current, true) {
            return Ok(Check::differs(digest, format!("File will be cached: {source}"), Dict::new()));
        }
        let copy = source.fetch_expecting(cx, &self.fetching, digest.as_ref())?;
        Ok(Check::holds(format!("File is already cached to {}", copy.path().display())))
    }

    fn apply(&self, digest: Option<Digest>, cx: &Context, _: Writer) -> Result<Report> {
        let algorithm = digest.as_ref().map_or(Algorithm::Sha256, |digest| digest.algorithm);
        let old = self.name.cached(cx).map(|copy| algorithm.of_file(copy.path())).transpose()?;
        let copy =
            self.name.fetch_expecting(cx, &Fetching { keep_source: true, ..self.fetching.clone() }, digest.as_ref())?;
        let new = Some(algorithm.of_file(copy.path())?);
        let changes = if old == new {
            Dict::new()
        } else {
            dict! { "hash" => dict! { "old" => old, "new" => new } }
        };
        Ok(Report::new(format!("File is cached to {}", copy.path().display()), changes))
    }
}

/// Drops a download from the cache.
#[derive(Params)]
pub struct NotCached {
    /// The URL.
    name: Source,
}

impl State for NotCached {
    type Change = PathBuf;

    fn check(&self, cx: &Context) -> Result<Check<PathBuf>> {
        let (source, copy) = (&self.name, self.name.cached(cx).map(|copy| copy.path().to_owned()));
        cx.differs("cached", copy.is_some(), false);
        Ok(match copy {
            Some(copy) => Check::differs(
                copy,
                format!("{source} is set to be dropped from the cache"),
                dict! { "deleted" => true },
            ),
            None => Check::holds(format!("{source} is not cached")),
        })
    }

    fn apply(&self, copy: PathBuf, _: &Context, host: Writer) -> Result<Report> {
        host.unrecorded(|host| host.remove(&copy))?;
        Ok(Report::new(format!("{} was deleted", copy.display()), dict! { "deleted" => true }))
    }
}
