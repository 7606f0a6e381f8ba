//! The cache of downloads.

use std::path::PathBuf;

use zester_host::http::{Answer, Proxying, Request};
use zester_state::prelude::*;

use super::{Digest, Fetched, Fetching, digest};

const DOWNLOADS: &str = "downloads";
pub(super) const LARGEST: u64 = 1 << 40;

/// What the settings say of proxies.
pub fn proxying(cx: &Context) -> Proxying {
    let setting = |name| cx.opts.get(name).filter(Value::is_true);
    let text = |name| setting(name).map(|value| value.to_string());
    Proxying {
        address: text("proxy_host").zip(text("proxy_port")).map(|(host, port)| format!("{host}:{port}")),
        credentials: text("proxy_username").zip(text("proxy_password")),
        exempt: setting("no_proxy").and_then(|hosts| Vec::<String>::from_arg(&hosts)).unwrap_or_default(),
    }
}

pub fn request<'a>(cx: &Context, url: &'a str, verify_certificate: bool) -> Request<'a> {
    let proxying = cx.host.rehearsal_downloads().unwrap_or_else(|| proxying(cx));
    Request { url, verify_certificate, proxying, etag: None }
}

pub(super) fn cache_path(cx: &Context, url: &str) -> Result<PathBuf> {
    Ok(cx.host.cache(DOWNLOADS)?.path(&digest::fingerprint(url))?)
}

/// The cached copy serves if it has the expected hash, or if the server says that its tag is current.
pub(super) fn fetch(cx: &Context, url: &str, expected: Option<&Digest>, how: &Fetching, most: u64) -> Result<Fetched> {
    let (cache, name) = (cx.host.cache(DOWNLOADS)?, digest::fingerprint(url));
    let (cached, tag) = (cache.path(&name)?, format!("{name}.etag"));
    let is_cached = cached.is_file();
    let reuse = || how.signers.verify(cx, how, &cached).map(|()| Fetched::Kept(cached.clone()));
    if is_cached && expected.map_or(Ok(false), |digest| digest.matches(&cached))? {
        return reuse();
    }

    let mut request = request(cx, url, how.verify_ssl);
    if how.use_etag && is_cached && expected.is_none() {
        request.etag = cx
            .host
            .read(cache.path(&tag)?)
            .ok()
            .and_then(|tag| String::from_utf8(tag).ok())
            .filter(|tag| !tag.is_empty());
    }
    let mut download = cache.draft()?;
    let etag = match request.download(&mut download, most)? {
        Answer::Content { etag } => etag,
        Answer::NotModified if request.etag.is_some() => return reuse(),
        Answer::NotModified => fail!("{} sent no content", zester_host::http::redacted(url)),
    };
    super::verify(url, download.path(), expected)?;
    // Before it is kept, since `cp.is_cached` would hand it out.
    how.signers.verify(cx, how, download.path())?;
    if !how.keep_source {
        return Ok(Fetched::Temporary(download.close()));
    }
    cache.keep(download, &name)?;
    cache.store(&tag, etag.unwrap_or_default().as_bytes())?;
    Ok(Fetched::Kept(cached))
}
