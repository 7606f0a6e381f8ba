fn main() -> std::process::ExitCode {
    zester_cmd::allocator::share_one_heap();
    zester_cmd::common::main(zester_cmd::call::run)
}
