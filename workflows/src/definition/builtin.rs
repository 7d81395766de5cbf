//! The workflows that ship with phasewall.

macro_rules! built_in {
    ($($name:literal),*) => {
        /// Names and texts.
        pub const BUILT_IN: &[(&str, &str)] = &[$(($name, include_str!(concat!("../../builtin/", $name, ".yaml")))),*];
    };
}

built_in!("bugfix", "feature", "refactor", "review", "tdd");
