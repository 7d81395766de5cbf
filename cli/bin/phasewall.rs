fn main() -> std::process::ExitCode {
    phasewall_cli::main()
}
