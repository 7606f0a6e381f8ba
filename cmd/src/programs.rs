//! One file holds every program, and the name that it was started by says which to be.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::{allocator, api, call, common, cp, key, master, minion, parts, run, ssh, zester};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

pub struct Program {
    name: &'static str,
    pub memory: Memory,
    main: fn() -> ExitCode,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    /// For the engine, whose process ends with its work.
    Pooled,
    System,
}

const CALL: Program = Program { name: "zester-call", memory: Memory::Pooled, main: call_or_part };

/// Each but `zester-call` also has a launcher in `bin/`, from which the packages take their links.
const PROGRAMS: &[Program] = &[
    CALL,
    Program { name: "zester", memory: Memory::System, main: || common::main(zester::run) },
    Program { name: "zester-api", memory: Memory::System, main: || common::main(api::run) },
    Program { name: "zester-cp", memory: Memory::System, main: || common::main(cp::run) },
    Program { name: "zester-key", memory: Memory::System, main: || common::main(key::run) },
    Program { name: "zester-master", memory: Memory::System, main: || common::main(master::run) },
    Program { name: "zester-minion", memory: Memory::System, main: || common::main(minion::run) },
    Program { name: "zester-run", memory: Memory::Pooled, main: || common::main(run::run) },
    Program { name: "zester-ssh", memory: Memory::System, main: || common::main(ssh::run) },
];

/// A link of the user's own, such as `salt-key`, is the first program that it leads to. A renamed copy is `zester-call`.
pub fn invoked() -> &'static Program {
    let executed = || PathBuf::from(OsStr::from_bytes(rustix::param::linux_execfn().to_bytes()));
    let follow = |link: &PathBuf| link.read_link().ok().map(|target| link.with_file_name(target));
    std::env::args_os()
        .next()
        .and_then(|first| named(first.as_ref()))
        .or_else(|| std::iter::successors(Some(executed()), follow).take(MOST_LINKS).find_map(|path| named(&path)))
        .unwrap_or(&CALL)
}

fn named(path: &Path) -> Option<&'static Program> {
    PROGRAMS.iter().find(|program| path.file_name() == Some(program.name.as_ref()))
}

impl Program {
    pub fn run(&self) -> ExitCode {
        // The kernel names a process after the file that was run, which for a launcher is `zester-call`.
        if let Ok(name) = CString::new(self.name) {
            _ = rustix::thread::set_name(&name);
        }
        if self.memory == Memory::Pooled {
            allocator::share_one_heap();
        }
        (self.main)()
    }
}

fn call_or_part() -> ExitCode {
    match std::env::args_os().nth(1) {
        Some(flag) if flag == zester_wire::worker::FLAG => common::stand_in(master::work),
        Some(flag) if flag == zester_trace::FLAG => common::status(parts::trace()),
        Some(flag) if flag == zester_engine::rehearsal::FLAG => common::status(parts::rehearse()),
        Some(flag) if flag == zester_ssh::agent::FLAG => parts::serve_over_ssh(),
        _ => {
            zester_value::spent::leave_to_exit();
            common::main(call::run)
        }
    }
}
