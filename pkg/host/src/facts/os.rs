//! The distribution.

use std::collections::HashMap;

use zester_value::{Dict, Value, dict};

use super::{Group, read};

pub(super) const GROUP: Group = Group {
    names: "os os_family oscodename osfullname osrelease osrelease_info osmajorrelease osfinger osarch \
        lsb_distrib_id lsb_distrib_release lsb_distrib_codename lsb_distrib_description",
    find: || distribution(&release(), &super::kernel::machine()),
};

/// The `ID` of os-release, with Salt's `os`.
const NAMES: &[(&str, &str)] = &[
    ("almalinux", "AlmaLinux"),
    ("alpine", "Alpine"),
    ("amzn", "Amazon"),
    ("arch", "Arch"),
    ("debian", "Debian"),
    ("fedora", "Fedora"),
    ("linuxmint", "Mint"),
    ("manjaro", "Manjaro"),
    ("ol", "OEL"),
    ("opensuse-leap", "SUSE"),
    ("opensuse-tumbleweed", "SUSE"),
    ("pop", "Pop"),
    ("raspbian", "Raspbian"),
    ("rhel", "RedHat"),
    ("rocky", "Rocky"),
    ("sles", "SUSE"),
];

/// Each family, with the IDs that belong to it or that others are "like".
const FAMILIES: &[(&str, &[&str])] = &[
    ("Debian", &["debian", "ubuntu"]),
    ("RedHat", &["rhel", "fedora", "centos", "amzn"]),
    ("Suse", &["suse", "opensuse", "sles"]),
    ("Arch", &["arch"]),
];

/// The fields of os-release.
pub fn release() -> HashMap<String, String> {
    fields(&read("/etc/os-release").or_else(|| read("/usr/lib/os-release")).unwrap_or_default())
}

/// Salt's `os_family`, for the families that it tells apart.
pub fn family(release: &HashMap<String, String>) -> Option<&'static str> {
    let mut kin =
        ["ID", "ID_LIKE"].into_iter().filter_map(|name| release.get(name)).flat_map(|ids| ids.split_whitespace());
    kin.find_map(|id| FAMILIES.iter().find(|(_, ids)| ids.contains(&id))).map(|(family, _)| *family)
}

fn fields(text: &str) -> HashMap<String, String> {
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    pairs.map(|(name, value)| (name.trim().to_owned(), value.trim().trim_matches(['"', '\'']).to_owned())).collect()
}

fn distribution(release: &HashMap<String, String>, machine: &str) -> Dict {
    let field = |name| release.get(name).map(String::as_str).filter(|value| !value.is_empty());
    let (id, full_name) = (field("ID").unwrap_or("linux"), field("NAME").unwrap_or("Linux"));
    let plain_name = full_name.replace(" GNU/Linux", "").replace(" Linux", "");
    let os = NAMES.iter().find(|(known, _)| *known == id).map_or(plain_name.as_str(), |(_, name)| name);
    let family = family(release).unwrap_or(os);
    let in_brackets = field("VERSION").and_then(|version| version.split_once('(')?.1.strip_suffix(')'));
    let codename = field("VERSION_CODENAME").or(in_brackets).or(field("PRETTY_NAME")).unwrap_or_default();
    let version = field("VERSION_ID").unwrap_or_default();
    let parts: Vec<Value> =
        version.split('.').map(|part| part.parse::<u32>().map_or_else(|_| part.into(), Into::into)).collect();
    let major = parts.first().cloned().unwrap_or_default();
    let finger_name = if matches!(os, "Debian" | "Raspbian" | "AlmaLinux") { os } else { full_name };
    let finger_version = if matches!(os, "Ubuntu" | "Pop") { version.to_owned() } else { major.to_string() };
    let facts = dict! {
        "os" => os,
        "os_family" => family,
        "oscodename" => codename,
        "osfullname" => full_name,
        "osrelease" => version,
        "osrelease_info" => Value::Tuple(parts.into()),
        "osfinger" => format!("{finger_name}-{finger_version}"),
        "osarch" => if family == "Debian" { debian_architecture(machine) } else { machine },
        "lsb_distrib_id" => full_name,
        "lsb_distrib_release" => version,
        "lsb_distrib_codename" => codename,
    };
    if major.as_i64().is_some() {
        facts.insert("osmajorrelease", major);
    }
    if os == "Ubuntu" {
        facts.insert("lsb_distrib_description", field("PRETTY_NAME"));
    }
    facts
}

/// dpkg's name for the architecture of the programs, which a 64-bit kernel does not settle.
fn debian_architecture(machine: &str) -> &str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "i386",
        "aarch64" => "arm64",
        "arm" => "armhf",
        _ if machine == "ppc64le" => "ppc64el",
        _ => machine,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distributions_get_salts_names() {
        let summary = |text| {
            let facts = distribution(&fields(text), "x86_64");
            ["os", "os_family", "osfinger", "osrelease_info", "oscodename"]
                .map(|name| facts.get(name).unwrap().to_string())
        };
        assert_eq!(
            summary("NAME=\"Ubuntu\"\nID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"24.04\"\nVERSION_CODENAME=noble"),
            ["Ubuntu", "Debian", "Ubuntu-24.04", "(24, 4)", "noble"]
        );
        assert_eq!(
            summary("NAME='Rocky Linux'\nID=rocky\nID_LIKE='rhel centos'\nVERSION_ID=9.4\nVERSION='9.4 (Blue Onyx)'"),
            ["Rocky", "RedHat", "Rocky Linux-9", "(9, 4)", "Blue Onyx"]
        );
    }
}
