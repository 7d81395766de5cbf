//! Tries to get out of the sandbox, unprivileged and at each Landlock ABI. Each attempt also runs
//! unconfined, to show that it would have worked.
//!
//! This program plays every part: the tests, the launcher, the command and a stand-in for the daemon.

#![allow(unsafe_code, reason = "the attempts are raw system calls")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is one system call on this test's own files")]
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, reason = "a test fails by panicking")]

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod files;
        mod honest;
        mod lifetime;
        mod outsiders;
        mod rig;
        mod system;

        fn main() -> std::process::ExitCode {
            let cases = [files::CASES, outsiders::CASES, system::CASES, lifetime::CASES, honest::CASES];
            rig::main(cases.into_iter().flatten().collect())
        }
    }
    _ => {
        fn main() {}
    }
}
