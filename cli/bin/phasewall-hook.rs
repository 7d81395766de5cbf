fn main() -> std::process::ExitCode {
    phasewall_shim::hook::main()
}
