//! Links the hook and the wrapper shell so that they start quickly.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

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
    if !target.ends_with("-linux-gnu") || target != env::var("HOST")? {
        return Ok(());
    }
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    for argument in static_linking(&folder)?.into_iter().chain(layout(&folder)?) {
        for binary in BINARIES {
            println!("cargo::rustc-link-arg-bin={binary}={argument}");
        }
    }
    Ok(())
}

/// Spares each call the dynamic loader. `-C target-feature=+crt-static` would do the same, but a package
/// cannot ask for it, and `cargo install --git` reads no `.cargo/config.toml`.
fn static_linking(folder: &Path) -> io::Result<Vec<String>> {
    if env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static")) {
        return Ok(Vec::new());
    }
    for (library, archives) in STAND_INS {
        let Some(paths) = archives.iter().map(|name| find(name)).collect::<Option<Vec<_>>>() else {
            println!("cargo::warning=no static C library was found, so the hook will start more slowly");
            return Ok(Vec::new());
        };
        fs::write(folder.join(library), format!("GROUP({})\n", paths.join(" ")))?;
    }
    // Without `-no-pie`, every start would relocate the parser's tables.
    let options = ["-static", "-no-pie", "-Wl,--wrap=_dl_get_origin"].map(String::from);
    Ok([format!("-L{}", folder.display())].into_iter().chain(options).collect())
}

/// Puts the functions that usually run side by side, since each stretch of the file costs a page fault.
fn layout(folder: &Path) -> Result<Option<String>, Box<dyn Error>> {
    if env::var("PROFILE")? != "release" {
        return Ok(None);
    }
    let (script, trial) = (folder.join("layout.ld"), folder.join("trial.rs"));
    fs::write(&script, include_str!("cli/bin/layout.ld"))?;
    let argument = format!("-T{}", script.display());
    // Some linkers, such as mold, take no such script.
    fs::write(&trial, "fn main() {}")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}")).arg("--out-dir").args([folder, &trial]);
    if rustc.output()?.status.success() {
        return Ok(Some(argument));
    }
    println!("cargo::warning=this linker takes no layout, so the hook will start more slowly");
    Ok(None)
}

/// The quoted path at which the linker would find an archive.
fn find(archive: &str) -> Option<String> {
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let output = Command::new(linker).arg(format!("-print-file-name={archive}")).output().ok()?;
    let path = String::from_utf8(output.stdout).ok()?;
    path.starts_with('/').then(|| format!("\"{}\"", path.trim_end()))
}
