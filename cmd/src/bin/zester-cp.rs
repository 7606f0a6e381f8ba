fn main() -> std::process::ExitCode {
    zester_cmd::common::main(zester_cmd::cp::run)
}
