/// `salt://path`, with an optional `?saltenv=name`. A `|` before the path says that it is to be taken literally.
#[derive(Debug, PartialEq, Eq)]
pub struct SaltUrl<'a> {
    pub path: &'a str,
    pub saltenv: Option<&'a str>,
}

impl<'a> SaltUrl<'a> {
    pub fn parse(url: &'a str) -> Option<Self> {
        let rest = url.strip_prefix("salt://")?;
        let (path, saltenv) = match rest.split_once("?saltenv=") {
            Some((path, saltenv)) => (path, Some(saltenv)),
            None => (rest, None),
        };
        Some(Self { path: path.strip_prefix('|').unwrap_or(path).trim_start_matches('/'), saltenv })
    }
}
