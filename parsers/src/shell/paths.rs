//! From words to the files that they name.

use std::rc::Rc;

use super::analyzer::Analyzer;
use super::patterns::{self, escape};
use super::state::either;
use crate::invocation::Value;
use crate::{EffectKind, Span, Target};

/// Longer than any path that the kernel accepts.
pub const LONGEST_PATH: usize = 4096;
const DIGITS: &str = "[0-9]*";
const DEVICE_LINKS: [&str; 4] = ["fd", "stdin", "stdout", "stderr"];
const PROCESS_LINKS: [&str; 5] = ["cwd", "fd", "map_files", "root", "task"];

pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Removes `.`, `..` and doubled slashes from an absolute path, without looking at the disk.
pub fn normalize(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}

/// The descriptor that a path such as `/dev/stdin` or `/proc/self/fd/3` opens again.
pub fn descriptor_named(path: &str) -> Option<u32> {
    match path {
        "/dev/stdin" => Some(0),
        "/dev/stdout" => Some(1),
        "/dev/stderr" => Some(2),
        _ => path.strip_prefix("/dev/fd/").or_else(|| path.strip_prefix("/proc/self/fd/"))?.parse().ok(),
    }
}

impl Analyzer<'_> {
    /// Reports an effect of the shell's own on each file that `value` may name.
    pub fn touch(
        &mut self,
        value: &Value,
        span: Span,
        by: &str,
        effect: fn(Target) -> EffectKind,
    ) -> Vec<Target> {
        let targets = self.files_named(value);
        for target in &targets {
            self.blame(effect(target.clone()), span, by);
        }
        targets
    }

    pub fn files_named(&self, value: &Value) -> Vec<Target> {
        let found = self.resolve(value).into_iter().flat_map(|target| self.as_the_line_sees(target));
        either(&[], &found.collect::<Vec<_>>())
    }

    fn resolve(&self, value: &Value) -> Vec<Target> {
        match value {
            _ if value.size() > LONGEST_PATH => vec![Target::Unknown],
            Value::Text(path) => self.anchored(Target::Path(path.clone())),
            Value::Glob { pattern, .. } => self.anchored(Target::Glob(pattern.clone())),
            Value::Integer => self.anchored(Target::Glob(DIGITS.to_owned())),
            Value::Paths { target, .. } if self.has_moved_since(target) => vec![Target::Unknown],
            Value::Paths { target, .. } => vec![target.clone()],
            // The digits may be missing, if the command that was to print them failed.
            Value::Unknown { pieces, gap, .. }
                if gap.is_one_number_or_stamp() && !pieces.concat().split('/').any(|name| name == "..") =>
            {
                let escaped: Vec<String> = pieces.iter().map(|piece| escape(piece)).collect();
                let forms = [Target::Glob(escaped.join(DIGITS)), Target::Path(pieces.concat())];
                forms.into_iter().flat_map(|form| self.anchored(form)).collect()
            }
            // Its last name may be all that tells a secret.
            Value::Unknown { pieces, .. } => {
                let name = pieces.last().and_then(|last| last.rsplit_once('/')).map(|(_, name)| name);
                let anywhere = |name| Target::Below { folder: "/".to_owned(), names: vec![escape(name)] };
                let named = name.filter(|name| !matches!(*name, "" | "." | "..")).map(anywhere);
                std::iter::once(Target::Unknown).chain(named).collect()
            }
        }
    }

    /// Makes a path or a pattern absolute, once for each folder that the command may run in.
    fn anchored(&self, target: Target) -> Vec<Target> {
        let (Target::Path(path) | Target::Glob(path)) = &target else { return vec![target] };
        if path.starts_with('/') {
            return vec![target];
        }
        self.files.saw_relative_path.set(true);
        let path = path.strip_prefix("./").filter(|rest| !rest.is_empty()).unwrap_or(path);
        let joined = |folder: &str, path: &str| format!("{}/{path}", folder.trim_end_matches('/'));
        let within = |folder: &Target| match (folder, &target) {
            _ if path == "." => folder.clone(),
            (Target::Path(folder), Target::Path(_)) => Target::Path(joined(folder, path)),
            (Target::Path(folder), _) => Target::Glob(joined(&escape(folder), path)),
            (Target::Glob(folder), Target::Path(_)) => Target::Glob(joined(folder, &escape(path))),
            (Target::Glob(folder), _) => Target::Glob(joined(folder, path)),
            (_, Target::Path(_)) => folder.extended(&format!("/{path}")),
            _ if path.contains("..") => Target::Unknown,
            _ => folder.extended("/."),
        };
        self.state.folders.iter().map(within).collect()
    }

    /// Some paths mean another file to each process, so the policy could not resolve them.
    fn as_the_line_sees(&self, target: Target) -> Vec<Target> {
        let Target::Path(path) = &target else { return vec![unless_per_process(target)] };
        if let Some(number) = descriptor_named(path) {
            return self.state.descriptor(number).files;
        }
        let found = match path.strip_prefix("/proc/self/cwd/") {
            Some(rest) => self.anchored(Target::Path(format!("./{rest}"))),
            None => vec![target],
        };
        found.into_iter().map(unless_per_process).collect()
    }

    /// Notes that these paths were printed as relative ones, and so name other files after a `cd`.
    pub fn note_relative_output(&mut self, target: &Target) {
        self.files.relative.push((target.base(), Rc::clone(&self.state.folders)));
        self.spend(self.files.relative.len() * 64);
    }

    fn has_moved_since(&self, target: &Target) -> bool {
        let Some(base) = target.base() else { return false };
        let mut left = self.files.relative.iter().filter(|(_, folders)| *folders != self.state.folders);
        left.any(|(printed, _)| printed.as_ref().is_some_and(|printed| base.starts_with(printed)))
    }
}

fn unless_per_process(target: Target) -> Target {
    let (Target::Path(path) | Target::Glob(path)) = &target else { return target };
    let is_pattern = matches!(target, Target::Glob(_));
    let is = |name: &str, wanted: &[&str]| {
        wanted
            .iter()
            .any(|wanted| name == *wanted || (is_pattern && patterns::matches(name, wanted) != Some(false)))
    };
    let names: Vec<&str> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    let is_per_process = match names.as_slice() {
        // After a `..` the path may be anywhere in /dev or /proc.
        _ if names.contains(&"..") => {
            let mut later =
                names.iter().filter(|name| **name != "*").skip_while(|name| !is(name, &["dev", "proc"]));
            later.any(|name| is(name, &DEVICE_LINKS) || is(name, &PROCESS_LINKS))
        }
        [top, name, ..] if is(top, &["dev"]) && is(name, &DEVICE_LINKS) => true,
        [top, _, name, ..] => is(top, &["proc"]) && is(name, &PROCESS_LINKS),
        _ => false,
    };
    if is_per_process || path.len() > LONGEST_PATH { Target::Unknown } else { target }
}
