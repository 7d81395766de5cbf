//! Scripts that take the place of real programs.

use crate::world::{Ran, World};

impl World {
    /// Puts a bash script first on this world's `PATH`.
    pub fn stand_in(&mut self, program: &str, script: &str) {
        let folder = self.outside().join("stand-ins");
        // Another test's child could inherit a file that this process holds open, and keep it from being run.
        let write = r#"mkdir -p "$0" && cat > "$0/$1" && chmod +x "$0/$1""#;
        let text = format!("#!/bin/bash\n{script}\n");
        Ran::of(self.command("sh").args(["-c", write]).arg(&folder).arg(program), &text).ok();
        self.env.get_mut("PATH").unwrap().insert_str(0, &format!("{}:", folder.display()));
    }
}
