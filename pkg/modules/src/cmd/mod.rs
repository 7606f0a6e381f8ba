//! Commands and scripts.

mod code;
mod finished;
mod functions;
mod options;
mod run;
mod script;
mod stateful;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<run::Run>("cmd.run"),
        state::<script::Script>("cmd.script"),
        state::<run::Wait>("cmd.wait"),
        state::<script::WaitScript>("cmd.wait_script"),
        state::<run::Wait>("cmd.watch"),
    ],
    functions: &[
        code::EXEC_CODE,
        code::EXEC_CODE_ALL,
        functions::HAS_EXEC,
        functions::RETCODE,
        functions::RUN,
        functions::RUN_ALL,
        functions::RUN_BG,
        functions::RUN_STDERR,
        functions::RUN_STDOUT,
        script::SCRIPT,
        script::SCRIPT_RETCODE,
        functions::SHELL,
        functions::SHELLS,
        functions::WHICH,
        functions::WHICH_BIN,
    ],
    undo: zester_host::process::UNDO,
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
