//! Embeds the manual, which the MCP tool `search_docs` searches.

use std::path::Path;
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=docs");
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("docs");
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    let page = |path: &std::path::PathBuf| {
        format!("({:?}, include_str!({path:?})),", path.file_name().unwrap_or_default())
    };
    let pages: String = paths.iter().map(page).collect();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("manual.rs"), format!("&[{pages}]"))?)
}
