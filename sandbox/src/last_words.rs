//! Turns a crash, a hang or runaway memory into a message and an exit code of the caller's choice.
//!
//! Hosts let a call through when its hook dies, and the parser is C code that cannot be interrupted,
//! so this is done with signals. It costs no thread.

#![allow(unsafe_code, reason = "signal handlers and timers have no safe interface")]

use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32};
use std::time::Duration;

use libc::c_int;

const FATAL: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGALRM];
/// How much processor time passes between two looks at the memory in use.
const TICK: Duration = Duration::from_millis(4);
const STACK_BYTES: usize = 64 << 10;

static MESSAGE: AtomicPtr<String> = AtomicPtr::new(ptr::null_mut());
static EXIT_CODE: AtomicI32 = AtomicI32::new(0);
static TICKS_LEFT: AtomicU32 = AtomicU32::new(u32::MAX);

/// From now on, a fatal signal, `deadline` passing, or memory nearing 200 MB prints `message` on stderr
/// and exits with `exit_code`. A later call replaces all three, and lifts [`limit_cpu`].
pub fn arm(message: impl Into<String>, exit_code: i32, deadline: Duration) {
    EXIT_CODE.store(exit_code, SeqCst);
    TICKS_LEFT.store(u32::MAX, SeqCst);
    // Leaked, because a handler may be reading the one that this replaces.
    if MESSAGE.swap(Box::into_raw(Box::new(message.into())), SeqCst).is_null() {
        install();
    }
    set_timer(libc::ITIMER_REAL, deadline, Duration::ZERO);
}

/// Also gives up after this much processor time. Unlike a deadline, it is fair on a busy machine.
pub fn limit_cpu(budget: Duration) {
    TICKS_LEFT.store(u32::try_from(budget.as_millis() / TICK.as_millis()).unwrap_or(u32::MAX), SeqCst);
}

/// Stops the timers, which would otherwise outlive an `exec`.
pub fn disarm() {
    set_timer(libc::ITIMER_REAL, Duration::ZERO, Duration::ZERO);
    set_timer(libc::ITIMER_PROF, Duration::ZERO, Duration::ZERO);
    MESSAGE.store(ptr::null_mut(), SeqCst);
    for signal in FATAL {
        handle(signal, libc::SIG_DFL);
    }
}

fn install() {
    // A stack overflow leaves no room for a handler on the ordinary stack.
    static mut STACK: [u8; STACK_BYTES] = [0; STACK_BYTES];
    let stack = libc::stack_t { ss_sp: (&raw mut STACK).cast(), ss_flags: 0, ss_size: STACK_BYTES };
    // SAFETY: the stack is static, and only one thread's handlers use it.
    unsafe { libc::sigaltstack(&raw const stack, ptr::null_mut()) };
    for signal in FATAL {
        handle(signal, die as extern "C" fn(c_int) as libc::sighandler_t);
    }
    handle(libc::SIGPROF, tick as extern "C" fn(c_int) as libc::sighandler_t);
    set_timer(libc::ITIMER_PROF, TICK, TICK);
}

fn handle(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: all zeroes is a valid `sigaction`, and both handlers make only async-signal-safe calls.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigaction(signal, &raw const action, ptr::null_mut());
    }
}

fn set_timer(which: c_int, first: Duration, then: Duration) {
    let time =
        |span: Duration| libc::timeval { tv_sec: span.as_secs() as _, tv_usec: span.subsec_micros() as _ };
    let timer = libc::itimerval { it_value: time(first), it_interval: time(then) };
    // SAFETY: `timer` is valid for the call, and the old value is not asked for.
    unsafe { libc::setitimer(which, &raw const timer, ptr::null_mut()) };
}

extern "C" fn die(_: c_int) {
    static IS_DYING: AtomicBool = AtomicBool::new(false);
    // A second signal would repeat the message.
    if IS_DYING.swap(true, SeqCst) {
        return;
    }
    // SAFETY: the pointer is null or a leaked string, and `write` and `_exit` are async-signal-safe.
    unsafe {
        if let Some(message) = MESSAGE.load(SeqCst).as_ref() {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        }
        libc::_exit(EXIT_CODE.load(SeqCst));
    }
}

extern "C" fn tick(signal: c_int) {
    if TICKS_LEFT.fetch_sub(1, SeqCst) == 0 || resident_bytes() > 190_000_000 {
        die(signal);
    }
}

/// `getrusage` will not do on Linux: its peak includes that of the process which started this one.
#[cfg(target_os = "linux")]
fn resident_bytes() -> usize {
    use rustix::fs::{Mode, OFlags};

    let mut text = [0; 128];
    let length = rustix::fs::open(c"/proc/self/statm", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
        .and_then(|file| rustix::io::read(file, &mut text));
    let pages = length
        .ok()
        .and_then(|length| str::from_utf8(text.get(..length)?).ok()?.split(' ').nth(1)?.parse().ok());
    // SAFETY: this only returns a value that the loader stored.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    pages.unwrap_or(0usize).saturating_mul(usize::try_from(page_bytes).unwrap_or(0))
}

#[cfg(not(target_os = "linux"))]
fn resident_bytes() -> usize {
    // SAFETY: all zeroes is a valid `rusage`, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usize::try_from(usage.ru_maxrss).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::process::Command;

    use super::*;

    const FATE: &str = "LAST_WORDS_FATE";

    fn overflow(depth: u64) -> u64 {
        if black_box(depth) == u64::MAX { 0 } else { black_box([depth; 64])[0] + overflow(depth + 1) }
    }

    /// Starts itself again once for each way of dying.
    #[test]
    fn every_death_has_the_message_and_the_code() {
        if let Ok(fate) = std::env::var(FATE) {
            arm("gave up\n", 42, Duration::from_secs(60));
            match fate.as_str() {
                "abort" => std::process::abort(),
                "overflow" => _ = overflow(0),
                "hang" => {
                    arm("gave up\n", 42, Duration::from_millis(10));
                    std::thread::sleep(Duration::from_secs(30));
                }
                "spin" => {
                    limit_cpu(Duration::from_millis(20));
                    (0..4_000_000_000u64).for_each(|n| _ = black_box(n));
                }
                _ => (0..1000).for_each(|_| std::mem::forget(black_box(vec![1u8; 1 << 20]))),
            }
            return;
        }
        for fate in ["abort", "overflow", "hang", "spin", "grow"] {
            let output = Command::new(std::env::current_exe().unwrap())
                .args(["--exact", "last_words::tests::every_death_has_the_message_and_the_code"])
                .env(FATE, fate)
                .output()
                .unwrap();
            assert_eq!(output.status.code(), Some(42), "{fate}");
            assert_eq!(output.stderr, b"gave up\n", "{fate}");
        }
    }
}
