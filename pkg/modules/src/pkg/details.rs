//! What the host's database says of installed packages: their descriptions and their files.

use std::collections::BTreeSet;
use std::path::Path;

use zester_host::packages::{Kind, check_name};
use zester_host::process::{Command, Output};
use zester_state::prelude::*;

/// These end a field and a record in what the tools are asked to print.
const FIELD: char = '\u{1f}';
const RECORD: char = '\u{1e}';

/// Salt's name for each field, and the tool's.
const DPKG_FIELDS: &[(&str, &str)] = &[
    ("name", "${Package}"),
    ("status", "${db:Status-Status}"),
    ("version", "${Version}"),
    ("architecture", "${Architecture}"),
    ("packager", "${Maintainer}"),
    ("source", "${source:Package}"),
    ("group", "${Section}"),
    ("vendor", "${Origin}"),
    ("url", "${Homepage}"),
    ("install_date", "${db-fsys:Last-Modified}"),
    ("description", "${Description}\n"),
];

const RPM_FIELDS: &[(&str, &str)] = &[
    ("name", "%{NAME}"),
    ("edition", "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}"),
    ("epoch", "%|EPOCH?{%{EPOCH}}|"),
    ("version", "%{VERSION}"),
    ("release", "%{RELEASE}"),
    ("arch", "%{ARCH}"),
    ("relocations", "%|PREFIXES?{[%{PREFIXES} ]}:{(not relocatable)}|"),
    ("vendor", "%{VENDOR}"),
    ("build_date", "%{BUILDTIME}"),
    ("build_date_time_t", "%{BUILDTIME}"),
    ("install_date", "%{INSTALLTIME}"),
    ("install_date_time_t", "%{INSTALLTIME}"),
    ("build_host", "%{BUILDHOST}"),
    ("group", "%{GROUP}"),
    ("source", "%{SOURCERPM}"),
    ("size", "%{LONGSIZE}"),
    ("license", "%|LICENSE?{%{LICENSE}}|"),
    ("signature", "%|RSAHEADER?{%{RSAHEADER:pgpsig}}:{%{DSAHEADER:pgpsig}}|"),
    ("packager", "%|PACKAGER?{%{PACKAGER}}|"),
    ("url", "%|URL?{%{URL}}|"),
    ("summary", "%{SUMMARY}"),
    ("description", "%{DESCRIPTION}"),
];

fn uses_dpkg(cx: &Context) -> Result<bool> {
    Ok(cx.host.package_manager()?.kind() == Kind::Apt)
}

/// The records that the database prints in this format, and what it says of the names that it does not know.
fn query(cx: &Context, names: &[String], format: &str) -> Result<(Vec<String>, Vec<String>)> {
    names.iter().filter(|name| !name.contains('*')).try_for_each(|name| check_name(name))?;
    // Each record is also opened, since rpm writes its complaints between them.
    let format = format!("{RECORD}{FIELD}{format}{RECORD}");
    let command = match uses_dpkg(cx)? {
        true => Command::new("dpkg-query").args(["--show", "--showformat", &format]),
        false => Command::new("rpm").args([if names.is_empty() { "-qa" } else { "-q" }, "--queryformat", &format]),
    };
    let output = cx.host.ask(&command.arg("--").args(names).only_reading())?;
    let (printed, errors) =
        (output.stdout.text(), if output.succeeded() { String::new() } else { output.stderr.text() });
    let records = printed.split(RECORD).filter_map(|record| record.strip_prefix(FIELD));
    let complaints =
        printed.split(RECORD).filter(|text| !text.starts_with(FIELD)).chain([&*errors]).flat_map(str::lines);
    Ok((records.map(str::to_owned).collect(), complaints.map(str::to_owned).collect()))
}

fn field(key: &str, text: &str) -> Option<Value> {
    match key {
        "build_date" | "install_date" => {
            Some(jiff::Timestamp::from_second(text.parse().ok()?).ok()?.to_string().into())
        }
        "build_date_time_t" | "install_date_time_t" => text.parse::<i64>().ok().map(Into::into),
        _ => (!text.is_empty()).then(|| text.into()),
    }
}

/// Those that Debian's copyright file names, if it has the form that programs can read.
fn licences(cx: &Context, package: &str) -> Option<String> {
    let bytes = cx.host.read(format!("/usr/share/doc/{package}/copyright")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let named: BTreeSet<_> = text.lines().filter_map(|line| line.strip_prefix("License:")).map(str::trim).collect();
    (!named.is_empty()).then(|| Vec::from_iter(named).join(", "))
}

/// The version, origin, date and description of installed packages. The default is all of them.
#[function("pkg.info_installed", no_effect = "errors")]
fn info_installed(
    cx: &Context,
    #[param(variadic)] names: Vec<String>,
    /// dpkg: fail if it does not know a name.
    #[param(default = true)]
    failhard: bool,
    /// Only these fields, separated by commas.
    #[param(default)]
    attr: Vec<String>,
    /// Give a list for each name, with every installed version.
    #[param(default)]
    all_versions: bool,
) -> Result<Dict> {
    let (manager, is_dpkg) = (cx.host.package_manager()?, uses_dpkg(cx)?);
    let fields = if is_dpkg { DPKG_FIELDS } else { RPM_FIELDS };
    let format: String = fields.iter().map(|(_, tag)| format!("{tag}{FIELD}")).collect();
    let (records, complaints) = query(cx, &names, &format)?;
    if is_dpkg && failhard && !complaints.is_empty() {
        fail!("Error getting packages information: {}", complaints.join("\n"));
    }
    let describe = |record: &String| -> Dict {
        fields.iter().zip(record.split(FIELD)).filter_map(|((key, _), it)| Some((*key, field(key, it)?))).collect()
    };
    let text = |package: &Dict, key| package.get(key).map(|it| it.to_string()).unwrap_or_default();
    let mut packages: Vec<_> = records.iter().map(describe).collect();
    packages.retain(|it| it.remove("status").is_none_or(|it| it == "installed") && text(it, "name") != "gpg-pubkey");
    packages.sort_by(|a, b| {
        text(a, "name").cmp(&text(b, "name")).then_with(|| manager.compare(&text(b, "edition"), &text(a, "edition")))
    });
    let wanted: Vec<_> =
        attr.iter().flat_map(|it| it.split(',')).map(|it| it.trim().trim_end_matches("_rpm")).collect();
    let shown = |package: &Dict| -> Value {
        package.extend(
            is_dpkg.then(|| licences(cx, &text(package, "name"))).flatten().map(|it| ("license".into(), it.into())),
        );
        let is_shown = |key: &str| match key {
            "edition" => all_versions,
            _ => (is_dpkg || key != "name") && (wanted.is_empty() || wanted.contains(&key)),
        };
        package.iter().filter(|(key, _)| key.as_str().is_some_and(is_shown)).collect::<Dict>().into()
    };
    let by_name = packages.chunk_by(|a, b| a.get("name") == b.get("name"));
    Ok(by_name
        .map(|it| (text(&it[0], "name"), if all_versions { it.iter().map(shown).collect() } else { shown(&it[0]) }))
        .collect())
}

type Files = Vec<(String, Vec<String>)>;

/// Each installed package's files, and what was said of the others.
fn files_of(cx: &Context, names: &[String]) -> Result<(Files, Vec<String>)> {
    let is_dpkg = uses_dpkg(cx)?;
    let format = match is_dpkg {
        true => "${db:Status-Status} ${binary:Package}\n${db-fsys:Files}",
        false => "installed %{NAME}\n[%{FILENAMES}\n]",
    };
    let (records, complaints) = query(cx, names, format)?;
    let package = |record: &String| {
        let mut lines = record.strip_prefix("installed ")?.lines();
        Some((lines.next()?.to_owned(), lines.map(|path| path.trim_start().to_owned()).collect()))
    };
    Ok((records.iter().filter_map(package).collect(), complaints))
}

/// The `files` of installed packages. The default is all of them.
#[function("pkg.file_list", lenient)]
fn file_list(cx: &Context, #[param(variadic)] packages: Vec<String>) -> Result<Dict> {
    let (packages, errors) = files_of(cx, &packages)?;
    let files: BTreeSet<_> = packages.into_iter().flat_map(|(_, files)| files).collect();
    Ok(dict! { "errors" => errors, "files" => Value::from_iter(files) })
}

/// The files of installed `packages`, by package. The default is all of them.
#[function("pkg.file_dict", lenient)]
fn file_dict(cx: &Context, #[param(variadic)] packages: Vec<String>) -> Result<Dict> {
    let (packages, errors) = files_of(cx, &packages)?;
    Ok(dict! { "errors" => errors, "packages" => Dict::from_iter(packages) })
}

/// The package that a file belongs to, or `False` if there is no such file.
#[function("pkg.which")]
fn which(cx: &Context, path: String) -> Result<Value> {
    if !Path::new(&path).is_absolute() || cx.host.stat(&path)?.is_none() {
        return Ok(false.into());
    }
    Ok(cx.host.package_manager()?.owner(&cx.host, &path)?.unwrap_or_default().into())
}

fn ask_debian(cx: &Context, function: &str, command: Command) -> Result<Output> {
    if !uses_dpkg(cx)? {
        fail!("{function} is only for hosts with apt");
    }
    Ok(cx.host.ask(&command.only_reading())?)
}

/// apt: the packages that dpkg is to `install`, `hold`, `deinstall` or `purge`.
#[function("pkg.get_selections")]
fn get_selections(cx: &Context, #[param(default = "*")] pattern: String, state: Option<String>) -> Result<Dict> {
    let command = Command::new("dpkg").args(["--get-selections", "--", &pattern]);
    let listing = ask_debian(cx, "pkg.get_selections", command)?.checked()?.stdout.text();
    let rows: Vec<_> =
        listing.lines().filter_map(|line| line.split_once('\t')).map(|(name, it)| (name, it.trim())).collect();
    let states: BTreeSet<_> =
        state.as_deref().map_or_else(|| rows.iter().map(|(_, it)| *it).collect(), |it| [it].into());
    let names = |state| rows.iter().filter(|(_, it)| *it == state).map(|(name, _)| *name).collect::<Value>();
    Ok(states.into_iter().map(|state| (state, names(state))).collect())
}

/// apt: the record of each version of these packages that it knows.
#[function("pkg.show", unsupported = "refresh")]
fn show(
    cx: &Context,
    #[param(variadic)] names: Vec<String>,
    /// Only these fields, separated by commas.
    #[param(default)]
    filter: Vec<String>,
) -> Result<Dict> {
    let wanted: Vec<_> = filter.iter().flat_map(|it| it.split(',')).map(str::trim).collect();
    let is_wanted = |key: &str| wanted.is_empty() || wanted.iter().any(|it| it.eq_ignore_ascii_case(key));
    // It fails if it knows none of the names, for which the answer is empty.
    let records =
        ask_debian(cx, "pkg.show", Command::new("apt-cache").args(["show", "--"]).args(&names))?.stdout.text();
    let packages = Dict::new();
    for record in records.split("\n\n") {
        let lines = record.lines().filter(|line| !line.starts_with(' '));
        let fields: Dict = lines.filter_map(|line| line.split_once(':')).map(|(key, it)| (key, it.trim())).collect();
        let Some((name, version)) = fields.remove("Package").zip(fields.remove("Version")) else { continue };
        let versions = packages.lookup(&name).and_then(|known| known.as_dict().cloned()).unwrap_or_default();
        versions
            .insert(version, fields.iter().filter(|(key, _)| key.as_str().is_some_and(is_wanted)).collect::<Dict>());
        packages.insert(name, versions);
    }
    Ok(packages)
}
