#![cfg_attr(target_env = "gnu", no_main)]

phasewall_sandbox::main!(phasewall_shim::hook::main);
