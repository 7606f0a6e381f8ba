//! What `zester-cp` is asked to copy, and where each piece of it goes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub struct Item {
    pub source: PathBuf,
    pub dest: String,
    /// `None` for an empty folder.
    pub mode: Option<u32>,
}

pub fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |cause| format!("cannot read {}: {cause}", path.display())
}

/// Links are followed. Every fault is found here, before anything is sent.
pub fn list(sources: &[PathBuf], dest: &str) -> Result<Vec<Item>, String> {
    let (mut items, is_folder) =
        (Vec::new(), sources.len() > 1 || dest.ends_with('/') || sources.iter().any(|it| it.is_dir()));
    for source in sources {
        let inside = Path::new(dest).join(source.file_name().unwrap_or_default());
        add(source, if is_folder { &inside } else { Path::new(dest) }, &mut Vec::new(), &mut items)?;
    }
    items.sort_by(|one, other| one.dest.cmp(&other.dest));
    match items.windows(2).find(|pair| pair[0].dest == pair[1].dest) {
        Some(pair) => Err(format!("two sources would both become {}", pair[0].dest)),
        None => Ok(items),
    }
}

fn add(source: &Path, dest: &Path, ancestors: &mut Vec<(u64, u64)>, items: &mut Vec<Item>) -> Result<(), String> {
    let found = fs::metadata(source).map_err(unreadable(source))?;
    let text = dest.to_str().ok_or_else(|| format!("the name of {} is not UTF-8", source.display()))?;
    let item = |mode| Item { source: source.into(), dest: text.into(), mode };
    if !found.is_dir() {
        zester_value::file::open(source).map_err(unreadable(source))?;
        items.push(item(Some(found.mode() & 0o7777)));
        return Ok(());
    } else if ancestors.contains(&(found.dev(), found.ino())) {
        return Err(format!("the link {} leads to a folder that it is in", source.display()));
    }
    let entries: Vec<_> = fs::read_dir(source).and_then(Iterator::collect).map_err(unreadable(source))?;
    items.extend(entries.is_empty().then(|| item(None)));
    ancestors.push((found.dev(), found.ino()));
    entries.iter().try_for_each(|entry| add(&entry.path(), &dest.join(entry.file_name()), ancestors, items))?;
    ancestors.pop();
    Ok(())
}
