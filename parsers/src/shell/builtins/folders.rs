//! `cd`, `pushd`, `popd` and `pwd`, and when a `cd` is sure to succeed.

use std::rc::Rc;

use super::Call;
use crate::Target;
use crate::invocation::{Arg, Gap, Stream, Value};
use crate::shell::analyzer::{Analyzer, Outcome};
use crate::shell::files::Change;
use crate::shell::limits::STEP;
use crate::shell::paths::{is_within, normalize};
use crate::shell::state::{Content, Variable, either_target};
use crate::shell::variables::path_value;

const MOST_CLIMBS: usize = 8;

impl Analyzer<'_> {
    pub(super) fn cd(&mut self, call: &Call) -> Outcome {
        let is_push = call.name == "pushd";
        let places = match call.operands {
            _ if !call.has_only(if is_push { "" } else { "LP" }) => vec![None],
            [] if !is_push => self.scalars("HOME"),
            [only] => match only.value.as_text() {
                Some("-") => self.scalars("OLDPWD"),
                Some(place) if place.starts_with('+') => vec![None],
                _ => vec![Some(only.value.clone())],
            },
            _ => vec![None],
        };
        let is_physical = call.has("P") || self.modes.has_physical_folders;
        let mut folders = Vec::new();
        for place in &places {
            let found =
                place.as_ref().map_or(vec![Target::Unknown], |place| self.folders_named(place, is_physical));
            folders = either_target(&folders, &found);
        }
        self.spend(
            (self.files.changes() + self.state.made.len() + self.state.folder_stack.len() + STEP)
                * 16
                * folders.len(),
        );
        let is_sure = folders.iter().all(|folder| self.can_enter(folder))
            || matches!(places.as_slice(), [Some(place)] if self.is_new_temporary_folder(place));
        self.possible_silences += usize::from(!is_sure);
        let failed = if is_sure { self.state.unreachable() } else { self.state.clone() };
        if is_push && places.contains(&None) {
            self.state.folder_stack = Rc::default();
        } else if is_push {
            Rc::make_mut(&mut self.state.folder_stack).push(Rc::clone(&self.state.folders));
        }
        self.move_to(Rc::new(folders));
        let is_quiet = !is_push && !call.operands.iter().any(|place| place.value.as_text() == Some("-"));
        Outcome {
            output: if is_quiet { Stream::empty() } else { Stream::Unknown(Gap::Anything) },
            failed: Some(failed),
        }
    }

    fn folders_named(&mut self, place: &Value, is_physical: bool) -> Vec<Target> {
        let is_anchored = place
            .as_text()
            .is_some_and(|place| ["/", "./", "../"].iter().any(|start| place.starts_with(start)));
        if !is_anchored && self.scalars("CDPATH") != [None] {
            return vec![Target::Unknown];
        }
        let mut folders = Vec::new();
        // A search may find nothing, and `cd ""` stays where it is.
        if matches!(place, Value::Paths { target: Target::Below { .. }, many: true }) {
            folders = self.state.folders.to_vec();
            folders.extend(self.scalars("HOME").iter().flatten().flat_map(|home| self.files_named(home)));
        }
        for folder in self.files_named(place) {
            match &folder {
                Target::Path(path) if !is_physical => {
                    // Bash cancels `..` against the name before it, and follows symlinks only if that fails.
                    let logical = Target::Path(normalize(path));
                    let climbs = path.matches("/..").count();
                    if climbs > MOST_CLIMBS
                        || (climbs > 0
                            && !(self.can_enter(&logical) && self.can_enter_all_before_climbing(path)))
                    {
                        folders.push(folder.clone());
                    }
                    folders.push(logical);
                }
                _ => folders.push(folder),
            }
        }
        folders
    }

    fn can_enter_all_before_climbing(&self, path: &str) -> bool {
        path.match_indices("/..").all(|(at, _)| {
            path.get(..at).is_some_and(|before| self.can_enter(&Target::Path(normalize(before))))
        })
    }

    fn can_enter(&self, folder: &Target) -> bool {
        let Target::Path(path) = folder else { return false };
        let made =
            self.state.made.iter().rfind(|(made, _)| is_within(made, path)).map(|(_, changes)| *changes);
        (made.is_some() || self.surroundings.can_enter(path))
            && !self.files.has_changed(path, made.unwrap_or(0), [Change::Removed, Change::Altered])
    }

    /// Whether `place` is what `mktemp -d` printed, and nothing has been removed or altered since.
    fn is_new_temporary_folder(&self, place: &Value) -> bool {
        let Value::Paths { target: target @ Target::Path(path), .. } = place else { return false };
        let mut alike = self.files.temporary.iter().filter(|(printed, _)| printed == target).peekable();
        alike.peek().is_some()
            && alike.all(|(_, is_folder)| *is_folder)
            && self.surroundings.can_write_in(&normalize(&format!("{path}/..")))
            && !self.files.has_changed(path, 0, [Change::Removed, Change::Altered])
    }

    fn move_to(&mut self, folders: Rc<Vec<Target>>) {
        let left = std::mem::replace(&mut self.state.folders, folders);
        self.store(
            "OLDPWD",
            Variable::holding(left.iter().map(|folder| Content::Scalar(path_value(folder))).collect()),
        );
        if self.state.variables.contains_key("PWD") {
            let mut current = self.variable("PWD");
            current.add([Content::Inherited]);
            self.store("PWD", current);
        }
    }

    pub(super) fn popd(&mut self, args: &[Arg]) -> Outcome {
        let before = self.state.clone();
        let stack = Rc::make_mut(&mut self.state.folder_stack);
        if !args.is_empty() {
            stack.clear();
        }
        let folders = stack.pop().unwrap_or_else(|| Rc::new(vec![Target::Unknown]));
        let is_sure = folders.iter().all(|folder| self.can_enter(folder));
        self.move_to(folders);
        Outcome {
            output: Stream::Unknown(Gap::Anything),
            failed: Some(if is_sure { before.unreachable() } else { before }),
        }
    }

    pub(super) fn pwd(&mut self, args: &[Arg]) -> Stream {
        match self.state.folders.as_slice() {
            [Target::Path(folder)] if args.is_empty() => Stream::Text(format!("{folder}\n")),
            [folder @ (Target::Path(_) | Target::Glob(_))] => Stream::Paths(folder.clone()),
            _ => Stream::Paths(Target::Unknown),
        }
    }

    /// Whether this is a `mkdir` that cannot fail. If so, a later `cd` may count on its folders.
    pub fn makes_folders(&mut self, args: &[Arg], output: &Stream) -> bool {
        if let (Some("mktemp"), Stream::Paths(target)) = (self.program_name(), output) {
            let call = Call::parse("mktemp", args, "");
            let is_template =
                |arg: &Arg| arg.value.as_text().is_some_and(|template| template.ends_with("XXXXXX"));
            let is_folder = call.has("d")
                && call.has_only("d")
                && call.operands.len() <= 1
                && call.operands.iter().all(is_template);
            let is_hindered =
                |path: String| self.files.has_changed(&path, 0, [Change::Removed, Change::Altered]);
            self.possible_silences += usize::from(target.base().is_none_or(is_hindered));
            self.files.temporary.push((target.clone(), is_folder));
        }
        if self.program_name() != Some("mkdir") {
            return false;
        }
        let call = Call::parse("mkdir", args, "");
        self.spend((self.files.changes() + self.state.made.len() + STEP) * 16 * args.len());
        let paths: Vec<Option<String>> =
            call.operands.iter().map(|arg| self.folder_to_make(&arg.value, call.has("p"))).collect();
        if !call.has_only("pv") || call.operands.iter().any(|arg| arg.value.may_be_flag()) {
            return false;
        }
        let made = paths.iter().flatten().map(|path| (path.clone(), self.files.changes()));
        Rc::make_mut(&mut self.state.made).extend(made);
        call.has("p") && !paths.is_empty() && !paths.contains(&None)
    }

    fn folder_to_make(&self, name: &Value, makes_parents: bool) -> Option<String> {
        let [Target::Path(path)] = <[Target; 1]>::try_from(self.files_named(name)).ok()? else { return None };
        let is_plain = |name: &str| name != ".." && name.len() <= 255;
        if !path.split('/').all(is_plain)
            || self.files.has_changed(&normalize(&path), 0, [Change::Written, Change::Altered])
        {
            return None;
        }
        let path = normalize(&path);
        let parent = |path: &str| {
            path.rsplit_once('/').map(|(parent, _)| parent.to_owned()).filter(|parent| !parent.is_empty())
        };
        let nearest = std::iter::successors(Some(path.clone()), |path| parent(path))
            .find(|path| self.surroundings.exists(path))?;
        let has_parent = makes_parents || self.can_enter(&Target::Path(parent(&path)?));
        (has_parent && self.surroundings.can_write_in(&nearest)).then_some(path)
    }
}
