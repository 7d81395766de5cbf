//! Finds out whether this machine can keep hardened mode's promises, by trying each part.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::sync::mpsc;
use std::thread;

use rustix::io::Errno;
use rustix::process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

use super::broker::read_memory;
use super::domain::Domain;
use super::filter::Filter;
use super::listener::{Answer, Listener};
use crate::{Error, Kernel};

/// Only a throwaway thread is confined, so any process may ask.
pub fn probe() -> Result<Kernel, Error> {
    let domain = Domain::new(None, &[])?;
    let kernel = domain.kernel;
    let unsupported = |why: &str| Error::Unsupported(why.into());

    if fs::read_link("/proc/self").is_err() {
        return Err(unsupported("/proc does not show this process"));
    }
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if matches!(yama.trim(), "2" | "3") {
        return Err(unsupported(
            "the broker must read its children's calls; set kernel.yama.ptrace_scope to 1",
        ));
    }
    let sample = [1u8];
    if read_memory(getpid().as_raw_pid(), sample.as_ptr() as u64, &mut [0]).is_err() {
        return Err(unsupported(
            "the broker could not read a process's memory, neither by call nor through /proc",
        ));
    }
    let own =
        pidfd_open(getpid(), PidfdFlags::empty()).map_err(|_| unsupported("pidfd_open is forbidden"))?;
    if pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty()).is_err() {
        return Err(unsupported(
            "a seccomp profile forbids pidfd_getfd, which the broker needs; in Docker, add --cap-add SYS_PTRACE",
        ));
    }
    rehearse(domain)?;
    Ok(kernel)
}

/// Says why a filter with a listener was refused.
pub fn explain_refused_filter(error: Errno) -> Error {
    Error::Unsupported(match error {
        Errno::BUSY => "another program already supervises this one's system calls, as WSL2's mirrored \
                        networking does, and the kernel allows only one"
            .into(),
        other => format!("the kernel refuses a Landlock domain or a seccomp listener: {other}"),
    })
}

/// Has a confined thread open a device that only a broker can give it.
fn rehearse(domain: Domain) -> Result<(), Error> {
    let filter = Filter::new(domain.kernel)?;
    let (hand_over, handed) = mpsc::channel();
    let confined = thread::Builder::new().spawn(move || {
        let _ = hand_over.send(domain.enter().and_then(|()| filter.install()));
        File::options().write(true).open("/dev/urandom").is_ok()
    })?;
    let listener = Listener::new(handed.recv().unwrap_or(Err(Errno::IO)).map_err(explain_refused_filter)?);
    let file = File::open("/dev/null")?.into();
    if let Ok(call) = rustix::io::retry_on_intr(|| listener.receive()) {
        listener.answer(call.id, &Ok(Answer::File { file, close_on_exec: true }));
    }
    drop(listener);
    if confined.join().unwrap_or(false) {
        Ok(())
    } else {
        Err(Error::Unsupported("this kernel cannot hand a file to a trapped call; Linux 5.14 can".into()))
    }
}
