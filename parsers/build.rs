//! Joins the program tables into one text with a sorted index.
//!
//! Neither holds a pointer, so a process that starts pays nothing for them, however many programs there are.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const TABLES: &str = "src/programs/tables";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={TABLES}");
    let mut files =
        fs::read_dir(TABLES)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "table"));
    files.sort();

    let mut text = String::new();
    let mut starts = BTreeMap::new();
    for file in files {
        for line in fs::read_to_string(&file)?.replace("\\\n", "").lines() {
            let is_comment_or_example = line.trim_start().starts_with(['#', '>']);
            if is_comment_or_example || line.trim().is_empty() {
                continue;
            }
            if !line.starts_with(' ') {
                for name in line.split_whitespace().skip(1) {
                    if starts.insert(name.to_owned(), text.len()).is_some() {
                        return Err(format!("{}: `{name}` is described twice", file.display()).into());
                    }
                }
            }
            text.extend([line, "\n"]);
        }
    }

    let mut index = Vec::new();
    let mut names = String::new();
    for (name, start) in starts {
        index.push(format!("({}, {}, {start})", names.len(), name.len()));
        names.push_str(&name);
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("tables.txt"), text)?;
    fs::write(out.join("names.txt"), names)?;
    fs::write(out.join("index.rs"), format!("&[{}]", index.join(", ")))?;
    Ok(())
}
