use zester_cmd::allocator::{self, Pools};
use zester_cmd::{call, common, master, parts, run};

#[global_allocator]
static ALLOCATOR: Pools = Pools;

fn main() -> std::process::ExitCode {
    allocator::share_one_heap();
    match std::env::args_os().nth(1) {
        Some(flag) if flag == zester_wire::worker::FLAG => common::stand_in(master::work),
        Some(flag) if flag == run::FLAG => common::stand_in(run::handed_over::run),
        Some(flag) if flag == zester_trace::FLAG => common::status(parts::trace()),
        Some(flag) if flag == zester_engine::rehearsal::FLAG => common::status(parts::rehearse()),
        _ => {
            zester_value::spent::leave_to_exit();
            common::main(call::run)
        }
    }
}
