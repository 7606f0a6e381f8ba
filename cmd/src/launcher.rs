// The whole of each program but `zester-call`, as Cargo builds it. Packages have links, which Cargo cannot install.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

const NAME: &str = env!("CARGO_BIN_NAME");

#[expect(clippy::disallowed_methods, reason = "this process becomes another of our programs")]
fn main() -> ExitCode {
    let mut words = std::env::args_os();
    let name = PathBuf::from(words.next().unwrap_or_default()).with_file_name(NAME);
    let become_real = |own: PathBuf| Command::new(own.with_file_name("zester-call")).arg0(name).args(words).exec();
    let cause = std::env::current_exe().map_or_else(|error| error, become_real);
    eprintln!("{NAME} needs zester-call in the same folder, and cannot run it: {cause}");
    ExitCode::FAILURE
}
