//! Redirects are followed here, since each step may need another proxy.

use ureq::http::Uri;

/// Where a `Location` header leads from `base`.
pub(super) fn target(base: &Uri, location: &str) -> Option<Uri> {
    let location = location.split('#').next()?.replace(' ', "%20");
    let (scheme, authority) = (base.scheme_str()?, base.authority()?);
    let (path, query) = location.split_at(location.find('?').unwrap_or(location.len()));
    let url = match path {
        _ if path.split('/').next()?.ends_with(':') => location.clone(),
        _ if path.starts_with("//") => format!("{scheme}:{location}"),
        "" => format!("{scheme}://{authority}{}{query}", base.path()),
        _ => format!("{scheme}://{authority}{}{query}", joined(base.path(), path)),
    };
    url.parse().ok().filter(|uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")))
}

fn joined(base: &str, path: &str) -> String {
    let folder = if path.starts_with('/') { "" } else { &base[..base.rfind('/').map_or(0, |at| at + 1)] };
    let (whole, mut parts) = (format!("{folder}{path}"), Vec::new());
    for part in whole.split('/').skip(1) {
        match part {
            "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.extend((whole.ends_with("/.") || whole.ends_with("/..")).then_some(""));
    format!("/{}", parts.join("/"))
}

/// Credentials stay with their host, and never go from HTTPS to HTTP.
pub(super) fn keeps_credentials(from: &Uri, to: &Uri) -> bool {
    from.host() == to.host() && (from.scheme() == to.scheme() || to.scheme_str() == Some("https"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_resolved_against_the_url_that_gave_it() {
        let base = "http://a.test:81/b/c/d?q".parse().unwrap();
        for (location, wanted) in [
            ("https://z.test/x?y=//1#top", Some("https://z.test/x?y=//1")),
            ("//z.test/x", Some("http://z.test/x")),
            ("/x y", Some("http://a.test:81/x%20y")),
            ("../e?u=http://z/../", Some("http://a.test:81/b/e?u=http://z/../")),
            ("..", Some("http://a.test:81/b/")),
            ("?r", Some("http://a.test:81/b/c/d?r")),
            ("ftp://z.test/x", None),
        ] {
            assert_eq!(target(&base, location).map(|uri| uri.to_string()).as_deref(), wanted);
        }
    }
}
