use zester_cmd::allocator::{self, Pools};

#[global_allocator]
static ALLOCATOR: Pools = Pools;

fn main() -> std::process::ExitCode {
    allocator::share_one_heap();
    zester_value::spent::leave_to_exit();
    zester_cmd::common::main(zester_cmd::call::run)
}
