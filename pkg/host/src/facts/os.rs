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
    ("photon", "VMware Photon OS"),
    ("pop", "Pop"),
    ("raspbian", "Raspbian"),
    ("rhel", "RedHat"),
    ("rocky", "Rocky"),
    ("sles", "SUSE"),
];

/// The starts of names, in lower case and without spaces or "Linux", that Salt has another `os` for.
const SHORT_NAMES: &[(&str, &str)] = &[
    ("alibabaclo", "Alinux"),
    ("archarm", "Arch ARM"),
    ("astra(orel", "AstraLinuxCE"),
    ("astra(smol", "AstraLinuxSE"),
    ("cloudlinux", "CloudLinux"),
    ("cloudserve", "CloudLinux"),
    ("fedoraremi", "Fedora"),
    ("gentoobase", "Gentoo"),
    ("mendel", "Mendel"),
    ("neon", "KDE neon"),
    ("nilrt", "NILinuxRT"),
    ("oracleserv", "OEL"),
    ("pidora", "Fedora"),
    ("redhatente", "RedHat"),
    ("scientific", "ScientificLinux"),
    ("slesexpand", "RES"),
    ("univention", "Univention"),
    ("virtuozzo", "Virtuozzo"),
    ("void", "Void"),
];

/// Each family, with the values of `os` that Salt puts in it whatever they say they are like.
const MEMBERS: &[(&str, &str)] = &[
    ("Arch", "Antergos,Arch ARM,EndeavourOS,Manjaro,Manjaro ARM"),
    (
        "Debian",
        "antiX,AstraLinuxCE,AstraLinuxSE,Cumulus,Deepin,Devuan,elementary,elementary OS,GCEL,IDMS,Kali,KDE neon,\
         Linaro,Mendel,Mint,OSMC,Parrot OS,Pop,Raspbian,Trisquel,TurnKey,Univention",
    ),
    ("Gentoo", "Funtoo"),
    ("Mandriva", "Mandrake"),
    (
        "RedHat",
        "Alinux,AlmaLinux,ALT,AlterOS,Chapeau,CloudLinux,FedBerry,GoOSe,Korora,OEL,openEuler,OVS,RED OS,RES,Rocky,\
         Sangoma,ScientificLinux,Virtuozzo,VMware Photon OS,XCP,XCP-ng,XenServer",
    ),
    ("Suse", "alfaLinux,alfaLinux Rise,openSUSE,SLED,SLES_SAP,SUSE"),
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

/// Salt's `os`.
fn short_name(release: &HashMap<String, String>) -> String {
    let field = |name| release.get(name).map_or("", String::as_str);
    // The vendor comes after `cpe:/o`, or after `cpe:2.3:o`.
    let vendor = field("CPE_NAME").split(':').find(|part| !matches!(*part, "cpe" | "2.3" | "o" | "/o"));
    if matches!(vendor, Some("suse" | "opensuse")) {
        return "SUSE".to_owned();
    }
    let name = Some(field("NAME")).filter(|name| !name.is_empty()).unwrap_or("Linux");
    let plain = name.replace(" GNU/Linux", "").replace(" Linux", "");
    let start: String = plain.replace(' ', "").to_lowercase().chars().take(10).collect();
    let known = NAMES.iter().find(|(id, _)| *id == field("ID"));
    known.or_else(|| SHORT_NAMES.iter().find(|(it, _)| *it == start)).map_or(plain, |(_, name)| (*name).to_owned())
}

/// Salt's `os_family`, for the families that it tells apart.
pub fn family(release: &HashMap<String, String>) -> Option<&'static str> {
    let os = short_name(release);
    if let Some((family, _)) = MEMBERS.iter().find(|(_, members)| members.split(',').any(|member| member == os)) {
        return Some(family);
    }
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
    let (name, os) = (field("NAME").unwrap_or("Linux"), &*short_name(release));
    let full_name = match (name, field("VERSION"), field("SUSE_SUPPORT_PRODUCT")) {
        (_, _, Some("SUSE Linux Micro")) => "SL-Micro",
        ("openSUSE Leap", ..) => "Leap",
        (_, Some("Tumbleweed"), _) => "Tumbleweed",
        _ => name,
    };
    let family = family(release).unwrap_or(os);
    let in_brackets = field("VERSION").and_then(|version| version.split_once('(')?.1.strip_suffix(')'));
    let codename = field("VERSION_CODENAME").or(in_brackets).or(field("PRETTY_NAME")).unwrap_or_default();
    let version = field("SUSE_SUPPORT_PRODUCT_VERSION").or(field("VERSION_ID")).unwrap_or_default();
    let parts: Vec<Value> =
        version.split('.').map(|part| part.parse::<u32>().map_or_else(|_| part.into(), Into::into)).collect();
    let major = parts.first().cloned().unwrap_or_default();
    let finger_name = if matches!(os, "Debian" | "Raspbian" | "AlmaLinux") { os } else { full_name };
    let finger_version = if matches!(os, "Ubuntu" | "Pop" | "NixOS") { version.to_owned() } else { major.to_string() };
    let facts = dict! {
        "os" => os,
        "os_family" => family,
        "oscodename" => codename,
        "osfullname" => full_name,
        "osrelease" => version,
        "osrelease_info" => Value::Tuple(parts.into()),
        "osfinger" => format!("{finger_name}-{finger_version}"),
        "osarch" => if family == "Debian" { debian_architecture(machine) } else { machine },
        "lsb_distrib_id" => name,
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
        for (text, expected) in [
            ("NAME='openSUSE Leap'\nID=opensuse-leap\nVERSION_ID=15.6", ["SUSE", "Suse", "Leap-15"]),
            ("NAME=SLED\nID=sled\nVERSION_ID=15.5\nCPE_NAME=cpe:/o:suse:sled:15:sp5", ["SUSE", "Suse", "SLED-15"]),
            ("NAME=openEuler\nID=openEuler\nVERSION_ID=24.03", ["openEuler", "RedHat", "openEuler-24"]),
            (
                "NAME='VMware Photon OS'\nID=photon\nVERSION_ID=5.0",
                ["VMware Photon OS", "RedHat", "VMware Photon OS-5"],
            ),
            ("NAME=Deepin\nID=deepin\nVERSION_ID=23", ["Deepin", "Debian", "Deepin-23"]),
        ] {
            assert_eq!(summary(text)[..3], expected);
        }
    }
}
