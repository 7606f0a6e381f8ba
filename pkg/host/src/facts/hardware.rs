//! Processors, memory, disks, firmware, and whether any of it is real.

use zester_value::{Dict, Value, dict};

use super::{Group, exists, read};

pub(super) const GROUP: Group = Group {
    names: "num_cpus cpu_model cpu_flags mem_total swap_total disks ssds \
        manufacturer productname serialnumber uuid biosvendor biosversion biosreleasedate boardname",
    find: hardware,
};

pub(super) const VIRTUAL: Group = Group { names: "virtual virtual_subtype", find: virtualisation };

const FIRMWARE: [(&str, &str); 8] = [
    ("manufacturer", "sys_vendor"),
    ("productname", "product_name"),
    ("serialnumber", "product_serial"),
    ("uuid", "product_uuid"),
    ("biosvendor", "bios_vendor"),
    ("biosversion", "bios_version"),
    ("biosreleasedate", "bios_date"),
    ("boardname", "board_name"),
];

/// What the firmware's names contain, with Salt's name for that hypervisor.
const HYPERVISORS: [(&str, &str); 10] = [
    ("VMware", "VMware"),
    ("VirtualBox", "VirtualBox"),
    ("Microsoft", "HyperV"),
    ("Xen", "xen"),
    ("Parallels", "Parallels"),
    ("Google", "gce"),
    ("Amazon EC2", "Nitro"),
    ("KVM", "kvm"),
    ("QEMU", "kvm"),
    ("OpenStack", "kvm"),
];

/// The values of the lines `name: value`.
fn values<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .filter(move |(key, _)| key.trim() == name)
        .map(|(_, value)| value.trim())
}

fn firmware(file: &str) -> Option<String> {
    read(format!("/sys/class/dmi/id/{file}"))
}

fn hardware() -> Dict {
    let (cpus, memory) = (read("/proc/cpuinfo").unwrap_or_default(), read("/proc/meminfo").unwrap_or_default());
    let mebibytes = |name| {
        values(&memory, name).find_map(|kib| kib.trim_end_matches(" kB").parse::<u64>().ok()).unwrap_or(0) / 1024
    };
    let flags = values(&cpus, "flags").chain(values(&cpus, "Features")).next().unwrap_or_default();
    let facts = dict! {
        "num_cpus" => values(&cpus, "processor").count(),
        "cpu_model" => values(&cpus, "model name").next().unwrap_or("Unknown"),
        "cpu_flags" => flags.split_whitespace().collect::<Value>(),
        "mem_total" => mebibytes("MemTotal"),
        "swap_total" => mebibytes("SwapTotal"),
        "disks" => disks(|_| true),
        "ssds" => disks(|rotates| !rotates),
    };
    facts.extend(FIRMWARE.iter().filter_map(|(name, file)| Some(((*name).into(), firmware(file)?.into()))));
    facts
}

fn disks(wanted: fn(bool) -> bool) -> Vec<String> {
    let devices = std::fs::read_dir("/sys/block").into_iter().flatten().flatten().filter(|device| {
        let is_real = device.path().read_link().is_ok_and(|target| !target.to_string_lossy().contains("/virtual/"));
        is_real && wanted(read(device.path().join("queue/rotational")).is_some_and(|flag| flag == "1"))
    });
    let mut names: Vec<_> = devices.map(|device| device.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

fn virtualisation() -> Dict {
    let environment = read("/proc/1/environ").unwrap_or_default();
    let declared = environment.split('\0').find_map(|variable| variable.strip_prefix("container="));
    let container = match declared {
        _ if exists("/.dockerenv") => Some("Docker"),
        _ if exists("/run/.containerenv") => Some("Podman"),
        Some("docker") => Some("Docker"),
        Some("lxc" | "lxc-libvirt") => Some("LXC"),
        other => other,
    };
    if let Some(kind) = container {
        return dict! { "virtual" => "container", "virtual_subtype" => kind };
    }
    let names = ["sys_vendor", "product_name"].map(|file| firmware(file).unwrap_or_default()).join(" ");
    let is_guest =
        read("/proc/cpuinfo").is_some_and(|cpus| values(&cpus, "flags").any(|flags| flags.contains("hypervisor")));
    let named = HYPERVISORS.iter().find(|(mark, _)| names.contains(mark)).map(|(_, name)| *name);
    dict! { "virtual" => named.unwrap_or(if is_guest { "kvm" } else { "physical" }) }
}
