//! The kernel and the init system.

use nix::sys::utsname::uname;
use zester_value::{Dict, Value, dict};

use super::{Group, exists, read};
use crate::Host;
use crate::process::Command;

pub(super) const GROUP: Group = Group {
    names: "kernel nodename localhost kernelrelease kernelversion cpuarch kernelparams machine_id init efi selinux ps transactional",
    find: kernel,
};

pub(super) const SYSTEMD: Group =
    Group { names: "systemd", find: || systemd().into_iter().map(|it| ("systemd", it)).collect() };

pub(super) fn machine() -> String {
    uname().map(|system| system.machine().to_string_lossy().into_owned()).unwrap_or_default()
}

fn kernel() -> Dict {
    let Ok(system) = uname() else { return Dict::new() };
    let parameter = |word: &str| {
        let (name, value) =
            word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value.trim_matches('"'))));
        Value::Tuple([name.into(), value.into()].into())
    };
    let facts = dict! {
        "kernel" => system.sysname().to_string_lossy(),
        "nodename" => system.nodename().to_string_lossy(),
        "localhost" => system.nodename().to_string_lossy(),
        "kernelrelease" => system.release().to_string_lossy(),
        "kernelversion" => system.version().to_string_lossy(),
        "cpuarch" => system.machine().to_string_lossy(),
        "kernelparams" => read("/proc/cmdline").unwrap_or_default().split_whitespace().map(parameter).collect::<Value>(),
        "init" => init(),
        "efi" => exists("/sys/firmware/efi"),
        "ps" => "ps -efHww",
        "transactional" => exists("/usr/sbin/transactional-update"),
    };
    if let Some(id) = read("/etc/machine-id").or_else(|| read("/var/lib/dbus/machine-id")) {
        facts.insert("machine_id", id);
    }
    if let Some(enforce) = read("/sys/fs/selinux/enforce") {
        facts.insert(
            "selinux",
            dict! { "enabled" => true, "enforced" => if enforce == "1" { "Enforcing" } else { "Permissive" } },
        );
    } else if exists("/usr/sbin/selinuxenabled") {
        facts.insert("selinux", dict! { "enabled" => false, "enforced" => "Disabled" });
    }
    facts
}

fn init() -> String {
    match read("/proc/1/comm").unwrap_or_default().as_str() {
        _ if exists("/run/systemd/system") => "systemd",
        "init" => "sysvinit",
        name @ ("runit" | "supervisord" | "dumb-init" | "tini") => name,
        _ => "unknown",
    }
    .to_owned()
}

fn systemd() -> Option<Dict> {
    let text = Host::default().ask(&Command::new("systemctl").arg("--version").only_reading()).ok()?.stdout.text();
    let (title, features) = text.split_once('\n')?;
    Some(dict! { "version" => title.split_whitespace().nth(1)?, "features" => features })
}
