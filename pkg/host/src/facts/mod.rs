//! What can be found out about the machine, under the names of Salt's grains.

mod hardware;
mod kernel;
mod names;
pub mod network;
pub mod os;
mod process;

use std::path::Path;

use zester_value::Dict;

pub use names::{addresses_of, host_name};

/// Facts that are found out together.
pub struct Group {
    /// Separated by spaces. The machine may lack some.
    pub names: &'static str,
    pub find: fn() -> Dict,
}

pub const GROUPS: &[Group] = &[
    os::GROUP,
    kernel::GROUP,
    kernel::SYSTEMD,
    process::GROUP,
    process::PYTHON,
    hardware::GROUP,
    hardware::VIRTUAL,
    network::GROUP,
    names::RESOLVER,
    names::QUALIFIED,
    names::REVERSE,
];

/// A small text file without its surrounding white space. One that is missing or closed to us holds no facts.
fn read(path: impl AsRef<Path>) -> Option<String> {
    zester_value::file::read(path.as_ref(), crate::files::LARGEST_READ)
        .ok()
        .map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
}

fn exists(path: &str) -> bool {
    Path::new(path).exists()
}
