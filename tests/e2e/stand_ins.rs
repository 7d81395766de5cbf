//! Scripts that take the place of real programs.

use std::path::{Path, PathBuf};

use crate::world::{Ran, World};

impl World {
    /// As [`Self::write`], for a file that is to be run.
    pub fn write_program(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.project.join(path);
        // Another test's child could inherit a file that this process holds open, and keep it from being run.
        let write = r#"mkdir -p "${0%/*}" && cat > "$0" && chmod +x "$0""#;
        Ran::of(self.command("sh").args(["-c", write]).arg(&path), text).ok();
        path
    }

    /// Puts a bash script first on this world's `PATH`.
    pub fn stand_in(&mut self, program: &str, script: &str) {
        let folder = self.outside().join("stand-ins");
        self.write_program(folder.join(program), &format!("#!/bin/bash\n{script}\n"));
        self.env.get_mut("PATH").unwrap().insert_str(0, &format!("{}:", folder.display()));
    }
}
