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
        let source = fs::read_to_string(&file)?.replace("\\\n", "");
        let is_rule = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '>']);
        let lines: Vec<_> = source.lines().filter(is_rule).collect();
        for (line, below) in blocks(&lines) {
            for name in line.split_whitespace().skip(1) {
                if starts.insert(name.to_owned(), text.len()).is_some() {
                    return Err(format!("{}: `{name}` is described twice", file.display()).into());
                }
            }
            text += &pack(line, below);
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

/// Each line, with the lines that are indented below it.
fn blocks<'a>(mut lines: &'a [&'a str]) -> impl Iterator<Item = (&'a str, &'a [&'a str])> {
    let depth = |line: &str| line.len() - line.trim_start().len();
    std::iter::from_fn(move || {
        let (line, rest) = lines.split_first()?;
        let below;
        (below, lines) = rest.split_at(rest.iter().take_while(|next| depth(next) > depth(line)).count());
        Some((line.trim_start(), below))
    })
}

/// A line and what lies below it, after the length of each in five digits, so that a reader scans neither.
fn pack(line: &str, below: &[&str]) -> String {
    let body: String = blocks(below).map(|(line, below)| pack(line, below)).collect();
    assert!(line.len().max(body.len()) < 100_000, "`{line}` is too long");
    format!("{:05}{:05}{line}{body}", line.len(), body.len())
}
