//! What the wrapper shell and hardened mode add.

use std::{env, fs};

use crate::Options;
use crate::race::{Race, time};
use crate::rig::Rig;

const MODULES: usize = 60;

pub fn launches(options: &Options) -> anyhow::Result<()> {
    let plain = Rig::in_phase(options, "planning", &[])?;
    let hardened = Rig::in_phase(options, "planning", &["--hardened"])?;
    let line = ["-c", "true"];
    let mut race = Race::against("`bash -c true`", plain.command("bash", &line));
    race.process("`phasewall-sh`, plain", plain.command("phasewall-sh", &line), Vec::new());
    race.process("`phasewall-sh`, hardened", hardened.command("phasewall-sh", &line), Vec::new());
    let bubblewrap =
        ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "bash", "-c", "true"];
    match plain.run("bwrap", &bubblewrap) {
        Ok(_) => race.process("bubblewrap", plain.command("bwrap", &bubblewrap), Vec::new()),
        Err(error) => println!("bubblewrap is left out: {error}\n"),
    }
    race.run(options.rounds / 2)
}

/// A clean build of a crate with many modules, in an editing phase.
pub fn cargo_build(options: &Options) -> anyhow::Result<()> {
    let rig = Rig::in_phase(options, "editing", &["--hardened"])?;
    fs::write(
        rig.project.join("Cargo.toml"),
        "[package]\nname = \"built\"\nedition = \"2024\"\n[workspace]\n",
    )?;
    let mut main = String::new();
    for module in 0..MODULES {
        let item = format!(
            "#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]\npub struct S([u8; {module}], String);\n"
        );
        let body =
            "pub fn f() { println!(\"{:?}\", std::collections::BTreeSet::from([S::new(), S::new()])); }\n";
        let new = format!("impl S {{ fn new() -> Self {{ Self([0; {module}], String::new()) }} }}\n");
        fs::write(rig.project.join(format!("src/m{module}.rs")), item + &new + body)?;
        main += &format!("mod m{module};\n");
    }
    let calls: String = (0..MODULES).map(|module| format!("m{module}::f();")).collect();
    fs::write(rig.project.join("src/main.rs"), format!("{main}fn main() {{ {calls} }}\n"))?;

    let toolchains = env::var_os("RUSTUP_HOME").or_else(|| Some(env::home_dir()?.join(".rustup").into()));
    let build = |shell| {
        let mut command = rig.command(shell, &["-c", "cargo clean --quiet && cargo build --quiet --offline"]);
        command.envs(toolchains.clone().map(|folder| ("RUSTUP_HOME", folder)));
        command
    };
    let mut race = Race::against("`cargo build` under bash", build("bash"));
    race.case("hardened", |_| time(&mut build("phasewall-sh"), None));
    race.run((options.rounds / 100).max(3))
}
