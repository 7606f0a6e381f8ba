use zester_host::facts::{host_name, os};
use zester_value::{Dict, dict};

/// The five facts, each under its path with `_` for `.`.
pub fn read() -> Dict {
    let release = os::release();
    let field = |name: &str| release.get(name).cloned().unwrap_or_default();
    let family = os::family(&release).filter(|family| *family != "Suse").map_or_else(|| field("ID"), str::to_owned);
    dict! {
        "hostname" => host_name(),
        "os_name" => release.get("NAME").cloned().unwrap_or_else(|| field("ID")),
        "os_family" => family.to_lowercase(),
        "os_version" => field("VERSION_ID"),
        "arch" => std::env::consts::ARCH,
    }
}
