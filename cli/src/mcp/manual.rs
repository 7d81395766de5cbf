//! Searches the manual that is built into the program.

use serde_json::{Value, json};

macro_rules! pages {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../docs/", $name)))),*] };
}

/// File names and texts.
const PAGES: &[(&str, &str)] = pages!(
    "architecture.md",
    "audit.md",
    "benchmarks.md",
    "daemon.md",
    "executor.md",
    "hardened.md",
    "hosts.md",
    "installing.md",
    "mcp.md",
    "policy.md",
    "programs.md",
    "runs.md",
    "settings.md",
    "shell-analysis.md",
    "statewright.md",
    "workflows.md",
    "wrapper.md"
);
const FILLER: &str = "an and are can do does for how in is it my of the to use what when why with work";
const MAX_RESULTS: usize = 4;
const MAX_EXCERPT_BYTES: usize = 2400;

struct Section {
    page: &'static str,
    heading: &'static str,
    lines: Vec<&'static str>,
    lowercase: String,
}

/// The sections that best match, with rare words counting most.
pub fn search(query: &str) -> Vec<Value> {
    let query = query.to_lowercase();
    let terms: Vec<_> = query
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|term| term.len() > 1 && !FILLER.split(' ').any(|filler| filler == *term))
        .take(32)
        .collect();
    let sections = sections();
    let rarity = |term: &&str| {
        let holding = sections.iter().filter(|section| section.lowercase.contains(term)).count();
        (1.0 + sections.len() as f64 / holding.max(1) as f64).ln()
    };
    let weighted: Vec<_> = terms.iter().zip(terms.iter().map(rarity)).collect();
    let score = |section: &Section| -> f64 {
        let of_term = |(term, weight): &(&&str, f64)| {
            let count = section.lowercase.matches(**term).count() as f64;
            weight
                * (count / (count + 1.0) + f64::from(section.heading.to_lowercase().contains(**term)) / 2.0)
        };
        weighted.iter().map(of_term).sum()
    };
    let mut found: Vec<_> =
        sections.iter().map(|section| (score(section), section)).filter(|(score, _)| *score > 0.0).collect();
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let result = |(_, section): (f64, &Section)| {
        let anchor =
            section.heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        let link = format!("docs/{}#{}", section.page, anchor.replace(' ', "-"));
        json!({ "title": section.heading, "link": link, "excerpt": excerpt(section, &terms) })
    };
    found.into_iter().take(MAX_RESULTS).map(result).collect()
}

/// The whole section if it is short, and otherwise its lines that match.
fn excerpt(section: &Section, terms: &[&str]) -> String {
    let matches = |line: &str| terms.iter().any(|term| line.to_lowercase().contains(term));
    let kept = section
        .lines
        .iter()
        .copied()
        .filter(|line| section.lowercase.len() <= MAX_EXCERPT_BYTES || matches(line));
    let mut text = kept.collect::<Vec<_>>().join("\n");
    text.truncate(text.floor_char_boundary(MAX_EXCERPT_BYTES));
    text.trim().to_owned()
}

fn sections() -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    for (page, text) in PAGES {
        let mut in_code = false;
        for line in text.lines() {
            in_code ^= line.starts_with("```");
            if line.starts_with('#') && !in_code {
                let heading = line.trim_start_matches(['#', ' ']);
                sections.push(Section {
                    page,
                    heading,
                    lines: Vec::new(),
                    lowercase: heading.to_lowercase(),
                });
            } else if let Some(section) = sections.last_mut() {
                section.lines.push(line);
                section.lowercase.extend(["\n", &line.to_lowercase()]);
            }
        }
    }
    sections
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_page_is_built_in() {
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            assert!(
                !name.ends_with(".md") || super::PAGES.iter().any(|(page, _)| *page == name),
                "add {name} to PAGES"
            );
        }
    }
}
