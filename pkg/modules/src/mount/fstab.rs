use std::path::Path;

use zester_host::mounts::unescaped;
use zester_state::prelude::*;

use zester_kit::edit::{Edit, TextFile, close_last_line};

/// Device, mount point, type, options, dump and pass.
pub type Entry = [String; 6];

const FIELD_NAMES: [&str; 4] = ["device", "name", "fstype", "opts"];

fn parse(line: &str) -> Option<Entry> {
    let mut fields = line.split_ascii_whitespace().take_while(|field| !field.starts_with('#')).map(unescaped);
    let mut or = |default: &str| fields.next().unwrap_or_else(|| default.to_owned());
    Some([or(""), or(""), or(""), or("defaults"), or("0"), or("0")]).filter(|[_, _, fstype, ..]| !fstype.is_empty())
}

pub fn entries(cx: &Context, path: &Path) -> Result<Vec<Entry>> {
    Ok(TextFile::read(&cx.host, path)?.text.lines().filter_map(parse).collect())
}

/// Refuses a field that would shift the others or hide them.
fn validate(entry: &Entry) -> Result<()> {
    let is_unfit = |field: &str| {
        field.is_empty() || field.starts_with('#') || field.contains(|it: char| it.is_control() && !"\t\n".contains(it))
    };
    match FIELD_NAMES.iter().zip(entry).find(|(_, field)| is_unfit(field)) {
        Some((name, _)) => fail!("In fstab, '{name}' cannot be empty, start with '#' or hold a control character"),
        None => Ok(()),
    }
}

/// With the space before it.
fn comment_of(line: &str) -> &str {
    let start = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
    start.map_or("", |start| line[start..].trim_end())
}

fn line_of(entry: &Entry, comment: &str) -> String {
    let [device, point, fstype, options, dump, pass] = entry
        .each_ref()
        .map(|field| field.replace('\\', "\\134").replace(' ', "\\040").replace('\t', "\\011").replace('\n', "\\012"));
    format!("{device}\t\t{point}\t{fstype}\t{options}\t{dump} {pass}{comment}\n")
}

/// Neither the order of the options nor a final slash counts.
fn same(left: &Entry, right: &Entry) -> bool {
    let options = |entry: &Entry| entry[3].split(',').map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
    Path::new(&left[1]) == Path::new(&right[1])
        && options(left) == options(right)
        && [0, 2, 4, 5].iter().all(|at| left[*at] == right[*at])
}

/// Replaces the entries that `is_ours` picks, or removes them. Also tells whether there was one.
pub fn edit(
    cx: &Context,
    path: &Path,
    is_ours: impl Fn(&Entry) -> bool,
    wanted: Option<&Entry>,
) -> Result<(Option<Edit>, bool)> {
    wanted.map_or(Ok(()), validate)?;
    let file = TextFile::read(&cx.host, path)?;
    let (mut text, mut found) = (String::new(), None);
    for line in file.text.split_inclusive('\n') {
        match (parse(line).filter(&is_ours), wanted) {
            (None, _) => text.push_str(line),
            (Some(entry), wanted) => {
                text.extend(wanted.map(|wanted| {
                    if same(&entry, wanted) { line.to_owned() } else { line_of(wanted, comment_of(line)) }
                }));
                found = Some(entry);
            }
        }
    }
    if let (None, Some(wanted)) = (&found, wanted) {
        close_last_line(&mut text);
        text.push_str(&line_of(wanted, ""));
    }
    let edit = file.edit(&text)?;
    cx.note("fstab", edit.is_some(), || {
        (found.as_ref().map(|it| it.join(" ")).into(), wanted.map(|it| it.join(" ")).into())
    });
    Ok((edit, found.is_some()))
}
