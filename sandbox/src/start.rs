//! A quicker start for the programs that run before every tool call.
//!
//! Rust's runtime reads `/proc/self/maps` to guard the main thread's stack, which takes a tenth as long
//! as all of `/bin/true`. These programs have [`last_words`](crate::last_words) for that.

#![allow(unsafe_code, reason = "stands in for the runtime's own start")]

use std::io::{self, Write};
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::process::ExitCode;

use rustix::fs::{Mode, OFlags};

/// Makes `$run` the program. Its crate needs `#![cfg_attr(target_env = "gnu", no_main)]`: with other C
/// libraries, `env::args` may depend on the runtime.
#[macro_export]
macro_rules! main {
    ($run:path) => {
        #[cfg(target_env = "gnu")]
        #[unsafe(no_mangle)]
        extern "C" fn main() -> ::std::ffi::c_int {
            $crate::start::run($run)
        }

        /// A static glibc looks up the program's folder in `/proc` as it starts, for a `dlopen` that never
        /// comes. `build.rs` sends it here, and -1 is its word for "unknown".
        #[cfg(target_env = "gnu")]
        #[unsafe(no_mangle)]
        extern "C" fn __wrap__dl_get_origin() -> isize {
            -1
        }

        #[cfg(not(target_env = "gnu"))]
        fn main() -> ::std::process::ExitCode {
            $run()
        }
    };
}

/// Does the rest of what the runtime does around `main`.
pub fn run(main: fn() -> ExitCode) -> ! {
    // Or the next file to be opened would be taken for a closed stream.
    for stream in 0..3 {
        // SAFETY: the number is only asked about, and nothing else runs yet.
        if rustix::io::fcntl_getfd(unsafe { BorrowedFd::borrow_raw(stream) }).is_err() {
            _ = rustix::fs::open("/dev/null", OFlags::RDWR, Mode::empty()).map(IntoRawFd::into_raw_fd);
        }
    }
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let code = main();
    _ = io::stdout().flush();
    // An `ExitCode` does not tell its number.
    let number = (0..=u8::MAX).find(|number| ExitCode::from(*number) == code).unwrap_or(u8::MAX);
    // SAFETY: nothing is left to be flushed or dropped.
    unsafe { libc::_exit(number.into()) }
}
