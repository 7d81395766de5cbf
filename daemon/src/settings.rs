//! Reads the user's, the project's and the fleet's `config.yaml`.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use phasewall_protocol::Folders;
use phasewall_workflows::settings::{Layer, Settings};

use crate::disk::read_text;
use crate::trust;

const FILE_NAME: &str = "config.yaml";
const MAX_REMEMBERED_PROJECTS: usize = 256;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum SettingsError {
    #[error("the settings in {} cannot be used: {cause}", path.display())]
    Invalid { path: PathBuf, cause: String },
    #[error(
        "the fleet policy in {} cannot be used, and nothing passes until an administrator mends it: {cause}",
        path.display()
    )]
    Fleet { path: PathBuf, cause: String },
}

/// Where the fleet's policy lies, and who must own it.
#[derive(Debug, Clone, Copy)]
struct Fleet<'a> {
    folder: &'a Path,
    owner: u32,
}

/// The settings in force for a project. While the files are unchanged it costs a `stat` of each.
pub fn load(folders: &Folders, project: Option<&Path>) -> Result<Arc<Settings>, SettingsError> {
    load_under(fleet(), folders, project)
}

/// The settings that would be in force if `file` were the user's own.
pub fn load_instead(file: &Path, folders: &Folders, project: &Path) -> Result<Settings, SettingsError> {
    fs::metadata(file)
        .map_err(|error| SettingsError::Invalid { path: file.to_owned(), cause: error.to_string() })?;
    let fleet = fleet();
    Files {
        user: file.to_owned(),
        project: Some(trust::settings_path(project)),
        fleet: fleet.folder.join(FILE_NAME),
    }
    .read(fleet, folders)
}

fn fleet() -> Fleet<'static> {
    Fleet { folder: Path::new("/etc/phasewall"), owner: 0 }
}

fn load_under(
    fleet: Fleet,
    folders: &Folders,
    project: Option<&Path>,
) -> Result<Arc<Settings>, SettingsError> {
    type Remembered = HashMap<Files, (Vec<Stamp>, Arc<Settings>)>;
    static REMEMBERED: LazyLock<Mutex<Remembered>> = LazyLock::new(Mutex::default);

    let files = Files {
        user: folders.config.join(FILE_NAME),
        project: project.map(trust::settings_path),
        fleet: fleet.folder.join(FILE_NAME),
    };
    let watched = [fleet.folder, &files.fleet, &files.user].into_iter().chain(files.project.as_deref());
    let mut stamps: Vec<Stamp> = watched.map(stamp).collect();
    if let (Some(file), Some(Ok(_))) = (&files.project, stamps.last()) {
        stamps.push(stamp(&trust::record(folders, file)));
    }
    let mut remembered = REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, settings)) = remembered.get(&files).filter(|(seen, _)| *seen == stamps) {
        return Ok(Arc::clone(settings));
    }
    let settings = Arc::new(files.read(fleet, folders)?);
    if remembered.len() >= MAX_REMEMBERED_PROJECTS {
        remembered.clear();
    }
    remembered.insert(files, (stamps, Arc::clone(&settings)));
    Ok(settings)
}

type Stamp = Result<(u64, u64, u32, i64, i64), io::ErrorKind>;

fn stamp(path: &Path) -> Stamp {
    let found = fs::metadata(path).map_err(|error| error.kind())?;
    Ok((found.ino(), found.len(), found.mode(), found.ctime(), found.ctime_nsec()))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Files {
    user: PathBuf,
    project: Option<PathBuf>,
    fleet: PathBuf,
}

impl Files {
    fn read(&self, fleet: Fleet, folders: &Folders) -> Result<Settings, SettingsError> {
        let invalid = |path: &Path, cause| SettingsError::Invalid { path: path.to_owned(), cause };
        let policy = read_fleet(fleet, &self.fleet)
            .map_err(|cause| SettingsError::Fleet { path: self.fleet.clone(), cause })?;
        let user = read_file(&self.user).map_err(|cause| invalid(&self.user, cause))?;
        let mut project = Layer::default();
        let mut warning = None;
        if let Some(path) = &self.project
            && let Some(file) = read_file(path).map_err(|cause| invalid(path, cause))?
        {
            let waiting = file.layer.keys_needing_trust().join("`, `");
            project = if waiting.is_empty() || trust::is_trusted(folders, path, &file.text) {
                file.layer
            } else {
                let path = path.display();
                warning = Some(format!("`{waiting}` in {path} will count once you run `phasewall trust`."));
                file.layer.untrusted()
            };
        }
        let user = user.map(|file| file.layer).unwrap_or_default();
        let mut settings =
            Settings::merge(user, project, policy).map_err(|cause| invalid(&self.user, cause))?;
        settings.warnings.extend(warning);
        Ok(settings)
    }
}

struct SettingsFile {
    text: String,
    layer: Layer,
    metadata: Metadata,
}

fn read_file(path: &Path) -> Result<Option<SettingsFile>, String> {
    match read_text(path) {
        Ok((text, metadata)) => Ok(Some(SettingsFile { layer: Layer::parse(&text)?, text, metadata })),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            if path.is_symlink() {
                Err("it is a symlink to a missing file".to_owned())
            } else {
                Ok(None)
            }
        }
        Err(error) => Err(error.to_string()),
    }
}

fn read_fleet(fleet: Fleet, path: &Path) -> Result<Option<Layer>, String> {
    let Some(file) = read_file(path)? else { return Ok(None) };
    let folder = fs::metadata(fleet.folder).map_err(|error| error.to_string())?;
    for (what, found) in [("it", &file.metadata), ("its folder", &folder)] {
        if found.uid() != fleet.owner {
            return Err(format!("{what} belongs to user {}, not to root", found.uid()));
        }
        if found.mode() & 0o022 != 0 {
            return Err(format!(
                "{what} can be written by others than root (mode {:o})",
                found.mode() & 0o777
            ));
        }
    }
    Ok(Some(file.layer))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    struct Machine {
        root: tempfile::TempDir,
        folders: Folders,
    }

    impl Machine {
        fn new() -> Self {
            let root = tempfile::tempdir().unwrap();
            let [home, config, state, socket] =
                ["home", "user", "state", "socket"].map(|name| root.path().join(name));
            Self { root, folders: Folders { home, config, state, socket } }
        }

        fn write(&self, folder: &str, text: &str) -> PathBuf {
            let folder = self.root.path().join(folder);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(FILE_NAME), text).unwrap();
            set_mode(&folder, 0o755);
            set_mode(&folder.join(FILE_NAME), 0o644);
            folder.join(FILE_NAME)
        }

        fn load_for(&self, owner: u32) -> Result<Arc<Settings>, SettingsError> {
            let fleet = Fleet { folder: &self.root.path().join("fleet"), owner };
            load_under(fleet, &self.folders, Some(&self.root.path().join("project")))
        }

        fn load(&self) -> Result<Arc<Settings>, SettingsError> {
            self.load_for(rustix::process::geteuid().as_raw())
        }
    }

    fn set_mode(path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn unchanged_files_are_not_read_again() {
        let machine = Machine::new();
        assert_eq!(*machine.load().unwrap(), Settings::default());
        machine.write("user", "\u{feff}# Mine\r\nauto_approve: true\r\nsockets:\r\n");
        let first = machine.load().unwrap();
        assert!(first.auto_approve);
        assert!(Arc::ptr_eq(&first, &machine.load().unwrap()));
    }

    #[test]
    fn a_project_only_tightens_until_it_is_trusted() {
        let machine = Machine::new();
        machine.write("user", "forbidden_commands: [a]\nauto_approve: true");
        let text = "forbidden_commands: [b]\nauto_approve: false\nnotify: ./run\ncommands: {test: ./run}";
        let file = machine.write("project/.phasewall", text);
        let settings = machine.load().unwrap();
        assert_eq!(settings.forbidden_commands, ["a", "b"]);
        assert!(!settings.auto_approve && settings.notify.is_none() && settings.commands.is_empty());
        assert!(settings.warnings[0].contains("`commands`, `notify`"), "{:?}", settings.warnings);

        trust::grant(&machine.folders, &file, text).unwrap();
        let settings = machine.load().unwrap();
        assert_eq!((settings.notify.as_deref(), settings.warnings.len()), (Some("./run"), 0));
    }

    #[test]
    fn users_can_only_tighten_the_fleets_policy() {
        let machine = Machine::new();
        machine.write(
            "fleet",
            "forbidden_commands: [a]\nread_only_commands: [b, c]\nsockets: [/s]\ncommands: {test: t}",
        );
        let user = "forbidden_commands: [d]\nread_only_commands: [c, e]\nwritable_folders: [/]\nauto_approve: true\ncommands: {test: u, lint: l}";
        machine.write("user", user);
        let settings = machine.load().unwrap();
        assert_eq!(settings.forbidden_commands, ["d", "a"]);
        assert_eq!(settings.read_only_commands, ["c"]);
        assert_eq!(settings.sockets, ["/s"]);
        assert!(settings.writable_folders.is_empty() && !settings.auto_approve);
        assert_eq!([&settings.commands["test"], &settings.commands["lint"]], ["t", "l"]);
        assert_eq!(settings.warnings.len(), 3);
    }

    #[test]
    fn a_fleet_policy_that_others_could_have_written_fails_closed() {
        let machine = Machine::new();
        let file = machine.write("fleet", "forbidden_commands: [a]");
        let stranger = rustix::process::geteuid().as_raw() + 1;
        assert!(machine.load_for(stranger).unwrap_err().to_string().contains("not to root"));
        machine.load().unwrap();
        set_mode(&file, 0o664);
        assert!(machine.load().unwrap_err().to_string().contains("it can be written by others"));
        set_mode(&file, 0o644);
        set_mode(file.parent().unwrap(), 0o777);
        assert!(machine.load().unwrap_err().to_string().contains("its folder can be written"));
        machine.write("fleet", "forbidden_commands: [a");
        assert!(matches!(machine.load(), Err(SettingsError::Fleet { .. })));
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("auto-approve: true", "Did you mean `auto_approve`?"),
            ("commands: {tests: a}", "Did you mean `test`?"),
            ("forbidden_commands: make", "`forbidden_commands`: invalid type"),
            ("forbidden_commands: ['@remot']", "Did you mean `@remote`?"),
            ("writable_folders: [notes]", "`notes` must begin with"),
            ("- a", "`key: value`"),
        ] {
            let machine = Machine::new();
            machine.write("user", text);
            let message = machine.load().unwrap_err().to_string();
            assert!(message.contains(cause) && message.contains("user/config.yaml"), "{message}");
        }
    }
}
