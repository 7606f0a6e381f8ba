//! Where the package manager fetches from, for a rehearsal's proxy.

use std::path::{Path, PathBuf};

use crate::Host;

impl Host {
    /// The lines that are not comments, of these files and of the files in these folders.
    fn lines_in<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Vec<String> {
        let within =
            |path: &Path| self.list(path).unwrap_or_default().iter().map(|name| path.join(name)).collect::<Vec<_>>();
        let files = paths.flat_map(|path| [vec![PathBuf::from(path)], within(path.as_ref())].concat());
        let texts: Vec<_> = files.filter_map(|file| String::from_utf8(self.read(file).ok()?).ok()).collect();
        let lines = texts.iter().flat_map(|text| text.lines()).map(str::trim);
        lines.filter(|line| !line.starts_with(['#', '/'])).map(str::to_owned).collect()
    }

    /// The web addresses in the lists of repositories.
    pub fn package_source_urls(&self) -> Vec<String> {
        let paths = self.package_manager().map(|manager| manager.repository_paths()).unwrap_or_default();
        let lines = self.lines_in(
            paths
                .iter()
                .copied()
                .filter(|path| !path.contains("key") && !path.contains("gpg"))
                .chain(["/etc/apt/mirrors"]),
        );
        let words = lines.iter().flat_map(|line| line.split([' ', '\t', ',']));
        words
            .filter_map(|word| Some(word[word.find("http://").or_else(|| word.find("https://"))?..].to_owned()))
            .collect()
    }

    /// The URL of the proxy in apt's own settings.
    pub fn apt_proxy(&self) -> Option<String> {
        let lines = self.lines_in(["/etc/apt/apt.conf.d", "/etc/apt/apt.conf"].into_iter());
        let mut settings = lines.iter().rev().filter_map(|line| line.split_once('"'));
        let (_, value) = settings.find(|(name, _)| name.trim().eq_ignore_ascii_case("Acquire::http::Proxy"))?;
        value.split('"').next().filter(|url| url.contains("://")).map(str::to_owned)
    }
}

/// In a rehearsal, apt's options for the only proxy that can be reached.
pub(super) fn apt_options() -> Vec<String> {
    let proxy = std::env::var_os(crate::rehearsal::VARIABLE).and_then(|_| std::env::var("http_proxy").ok());
    proxy
        .iter()
        .flat_map(|proxy| ["http", "https"].map(|scheme| format!("-oAcquire::{scheme}::Proxy={proxy}")))
        .collect()
}
