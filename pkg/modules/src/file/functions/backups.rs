//! The copies that `backup: minion` keeps.

use jiff::civil::DateTime;
use zester_kit::files::path;
use zester_state::prelude::*;

/// The backups of a file, numbered from the newest.
#[function("file.list_backups")]
fn list_backups(cx: &Context, path: String, limit: Option<usize>) -> Result<Dict> {
    let path = path::normalised(&path::absolute(cx, &path)?);
    let folder = format!("{}/file_backup{}", cx.settings.cache_dir.display(), path::parent(&path).display());
    let names = if path::is_directory(cx, folder.as_ref())? { cx.host.list(&folder)? } else { Vec::new() };
    let (prefix, mut found) = (format!("{}_", path.file_name().unwrap_or_default().display()), Vec::new());
    for name in names.iter().filter_map(|name| name.to_str()) {
        let stamp = name.strip_prefix(&prefix).map(|stamp| DateTime::strptime("%a_%b_%d_%H:%M:%S_%f_%Y", stamp));
        let location = std::path::Path::new(&folder).join(name);
        if let (Some(Ok(time)), Some(stat)) = (stamp, cx.host.stat(&location)?) {
            found.push((time, location, stat.size));
        }
    }
    found.sort();
    let entries = found.into_iter().rev().take(limit.unwrap_or(usize::MAX)).map(|(time, location, size)| {
        let time = time.strftime("%a %b %d %Y %H:%M:%S.%6f").to_string();
        dict! { "Backup Time" => time, "Location" => location, "Size" => size }
    });
    Ok(entries.enumerate().collect())
}
