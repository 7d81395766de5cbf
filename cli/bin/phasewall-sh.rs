fn main() -> std::process::ExitCode {
    phasewall_shim::shell::main()
}
