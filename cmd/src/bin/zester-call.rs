use zester_cmd::allocator::Allocator;
use zester_cmd::programs::{self, Memory};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator::undecided();

fn main() -> std::process::ExitCode {
    let program = programs::invoked();
    match program.memory {
        Memory::Pooled => ALLOCATOR.use_pools(),
        Memory::System => ALLOCATOR.use_system(),
    }
    program.run()
}
