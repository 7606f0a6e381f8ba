use zester_cmd::allocator::{self, Pools};
use zester_cmd::common;

#[global_allocator]
static ALLOCATOR: Pools = Pools;

fn main() -> std::process::ExitCode {
    allocator::share_one_heap();
    zester_value::spent::leave_to_exit();
    zester_cmd::run::engine::take_over().map_or_else(|| common::main(zester_cmd::call::run), common::status)
}
