use std::collections::BTreeSet;

use zester_host::archive::{Archive, Format, Member, MemberKind};
use zester_kit::source::{Fetching, Source};
use zester_state::prelude::*;

use super::format::{FormatName, format_of};

/// The names in a tar or zip archive, sorted. A directory's ends in a slash.
#[function("archive.list", unsupported = "saltenv", no_effect = "options")]
fn list(
    cx: &Context,
    name: Source,
    archive_format: Option<FormatName>,
    #[param(default)] strip_components: usize,
    /// Keep no download in the cache.
    #[param(default)]
    clean: bool,
    /// Tell directories, files and links apart, and give the top level of each.
    #[param(default)]
    verbose: bool,
    source_hash: Option<String>,
    #[param(default)] use_etag: bool,
) -> Result<Value> {
    let (format, skip_verify) = (format_of(&name, archive_format)?, source_hash.is_none());
    let fetching = Fetching { source_hash, skip_verify, use_etag, keep_source: !clean, ..Fetching::UNVERIFIED };
    let file = name.fetch_expecting(cx, &fetching, name.digest(cx, &fetching, "")?.as_ref())?;
    let archive = Archive {
        path: file.path(),
        format,
        password: None,
        strip_components,
        top: None,
        selects: &|_| true,
        renames: &|_, _| Ok(None),
        same_owner: false,
        numeric_owner: true,
        mode_mask: None,
        same_time: false,
        ignore_zeros: false,
    };
    let contents = archive.listing(&cx.host).map_err(|error| Error::from(error).context(&name))?;
    let names = |is_of_kind: fn(&Member) -> bool| -> BTreeSet<String> {
        // As in Salt, only a zip archive's list has directories without an entry of their own.
        let members = contents.members.values().filter(|it| format == Format::Zip || it.kind != MemberKind::Implied);
        members.filter(|member| is_of_kind(member)).map(name_of).collect()
    };
    if !verbose {
        return Ok(names(|_| true).into_iter().collect());
    }
    let files = names(|member| !member.is_directory() && !matches!(member.kind, MemberKind::Link(_)));
    let links = names(|member| matches!(member.kind, MemberKind::Link(_)));
    let top_level = |names: &BTreeSet<String>| names.iter().filter(|name| !name.contains('/')).collect::<Value>();
    let tops: BTreeSet<_> =
        names(|_| true).iter().filter_map(|name| Some(format!("{}/", name.split_once('/')?.0))).collect();
    let listing = dict! {
        "dirs" => names(Member::is_directory).iter().collect::<Value>(),
        "files" => files.iter().collect::<Value>(),
        "links" => links.iter().collect::<Value>(),
        "top_level_dirs" => tops.iter().collect::<Value>(),
        "top_level_files" => top_level(&files),
        "top_level_links" => top_level(&links),
    };
    Ok(listing.into())
}

fn name_of(member: &Member) -> String {
    format!("{}{}", member.name.display(), if member.is_directory() { "/" } else { "" })
}
