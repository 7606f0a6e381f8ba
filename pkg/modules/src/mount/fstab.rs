use std::collections::BTreeSet;
use std::path::Path;

use zester_host::mounts::{Mount, unescaped};
use zester_state::prelude::*;

use zester_kit::edit::{Edit, TextFile, close_last_line};

/// Device, mount point, type, options, dump and pass.
pub type Entry = [String; 6];

const FIELD_NAMES: [&str; 4] = ["device", "name", "fstype", "opts"];

/// Those that many entries have the same device for, or none that tells them apart.
const WITHOUT_OWN_DEVICE: &str =
    "none tmpfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup nfs nfs4 glusterfs btrfs ceph";

choices!(
    /// In the order of an entry's fields.
    pub enum Field {
        Device = "device",
        Name = "name",
        Fstype = "fstype",
        Opts = "opts",
        Dump = "dump",
        Pass = "pass_num",
        Auto = "auto",
    }
);

impl Field {
    /// What Salt takes `auto` for.
    pub fn telling(fstype: &str) -> Self {
        if WITHOUT_OWN_DEVICE.split(' ').any(|known| known == fstype) { Self::Name } else { Self::Device }
    }

    /// Neither the order of the options nor a final slash counts.
    fn is_shared(self, left: &Entry, right: &Entry) -> bool {
        let options = |entry: &Entry| entry[3].split(',').map(str::to_owned).collect::<BTreeSet<_>>();
        match self {
            Self::Name | Self::Auto => Path::new(&left[1]) == Path::new(&right[1]),
            Self::Opts => options(left) == options(right),
            other => left[other as usize] == right[other as usize],
        }
    }
}

/// Whether two entries have these fields in common.
pub fn matches(fields: &[Field], auto: Field, left: &Entry, right: &Entry) -> bool {
    fields.iter().all(|field| if *field == Field::Auto { auto } else { *field }.is_shared(left, right))
}

/// Each may be several, with commas between them.
pub fn options(given: &[String]) -> Vec<String> {
    let given = given.iter().flat_map(|options| options.split(',')).map(str::trim);
    let options: Vec<_> = given.filter(|option| !option.is_empty()).map(str::to_owned).collect();
    if options.is_empty() { vec!["defaults".to_owned()] } else { options }
}

pub fn entry(mount: &Mount, dump: u32, pass: u32) -> Entry {
    let point = mount.point.components().as_path().to_string_lossy().into_owned();
    [mount.device.clone(), point, mount.fstype.clone(), mount.options.join(","), dump.to_string(), pass.to_string()]
}

fn parse(line: &str) -> Option<Entry> {
    let mut fields = line.split_ascii_whitespace().take_while(|field| !field.starts_with('#')).map(unescaped);
    let mut or = |default: &str| fields.next().unwrap_or_else(|| default.to_owned());
    Some([or(""), or(""), or(""), or("defaults"), or("0"), or("0")]).filter(|[_, _, fstype, ..]| !fstype.is_empty())
}

pub fn entries(cx: &Context, path: &Path) -> Result<Vec<Entry>> {
    Ok(TextFile::foreseen(cx, path, None)?.text.lines().filter_map(parse).collect())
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

fn same(left: &Entry, right: &Entry) -> bool {
    let all = [Field::Device, Field::Name, Field::Fstype, Field::Opts, Field::Dump, Field::Pass];
    all.iter().all(|field| field.is_shared(left, right))
}

/// Replaces the entries that `is_ours` picks, or removes them. Also tells whether there was one.
pub fn edit(
    cx: &Context,
    path: &Path,
    is_ours: impl Fn(&Entry) -> bool,
    wanted: Option<&Entry>,
) -> Result<(Option<Edit>, bool)> {
    wanted.map_or(Ok(()), validate)?;
    let file = TextFile::foreseen(cx, path, None)?;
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
