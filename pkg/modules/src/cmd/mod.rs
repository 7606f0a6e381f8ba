//! Commands and scripts.

mod finished;
mod functions;
mod options;
mod run;
mod stateful;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<run::Run>("cmd.run"), state::<run::Wait>("cmd.wait"), state::<run::Wait>("cmd.watch")],
    functions: &[
        functions::HAS_EXEC,
        functions::RETCODE,
        functions::RUN,
        functions::RUN_ALL,
        functions::RUN_BG,
        functions::RUN_STDERR,
        functions::RUN_STDOUT,
        functions::SHELL,
        functions::WHICH,
        functions::WHICH_BIN,
    ],
};
