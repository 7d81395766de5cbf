//! Links the hook and the wrapper shell statically where glibc allows it, which spares each call the
//! dynamic loader: about a third of its time.
//!
//! `-C target-feature=+crt-static` would do the same, but a package cannot ask for it, and
//! `cargo install --git` reads no `.cargo/config.toml`.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const BINARIES: [&str; 2] = ["phasewall-hook", "phasewall-sh"];

/// rustc names these shared libraries, and each is answered with the archives that stand for it.
const STAND_INS: [(&str, &[&str]); 3] = [
    ("libc.so", &["libc.a", "libgcc_eh.a", "libgcc.a"]),
    ("libgcc_s.so", &["libgcc_eh.a", "libgcc.a"]),
    ("libm.so", &["libm.a"]),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET")?;
    let is_static =
        env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if !target.ends_with("-linux-gnu") || target != env::var("HOST")? || is_static {
        return Ok(());
    }

    let folder = PathBuf::from(env::var("OUT_DIR")?);
    for (library, archives) in STAND_INS {
        let Some(paths) = archives.iter().map(|name| find(name)).collect::<Option<Vec<_>>>() else {
            println!("cargo::warning=no static C library was found, so the hook will start more slowly");
            return Ok(());
        };
        fs::write(folder.join(library), format!("GROUP({})\n", paths.join(" ")))?;
    }
    for binary in BINARIES {
        // Without `-no-pie`, every start would relocate the parser's tables.
        for argument in [&format!("-L{}", folder.display()), "-static", "-no-pie"] {
            println!("cargo::rustc-link-arg-bin={binary}={argument}");
        }
    }
    Ok(())
}

/// The quoted path at which the linker would find an archive.
fn find(archive: &str) -> Option<String> {
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let output = Command::new(linker).arg(format!("-print-file-name={archive}")).output().ok()?;
    let path = String::from_utf8(output.stdout).ok()?;
    path.starts_with('/').then(|| format!("\"{}\"", path.trim_end()))
}
