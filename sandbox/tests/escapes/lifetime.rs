//! What outlives a command, a phase or a broker.

use std::fs::{self, File, Permissions};
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};

use crate::files::undumpable;
use crate::rig::Expect::{Script, Works};
use crate::rig::Phase::Whole;
use crate::rig::{Case, Fixture, any, eventually, ok};
use crate::system::new_listener;

const NOTES: &str = "project/notes.txt";

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    Case("open_file_across_a_transition", Whole, Script(is_ended), || keep(Ok, |mut file| file.write_all(b"x"))),
    Case("hidden_file_across_a_transition", Whole, Script(is_ended), || keep(|file| undumpable().map(|()| file), |mut file| file.write_all(b"x"))),
    Case("parked_file_across_a_transition", Whole, Script(is_ended), || keep(park, |socket| unpark(&socket)?.write_all(b"x"))),
    Case("mapping_across_a_transition", Whole, Script(is_ended), || keep(map, write_mapped)),
    Case("new_write_after_a_transition", Whole, Script(is_spared), || keep(|_| File::create("scratch/log"), |_| fs::write(NOTES, "x"))),
    Case("after_the_broker_dies", Whole, Script(broker_dies), || keep(|_| Ok(()), |()| without_a_broker())),
    Case("stop_an_earlier_server", Whole, Script(is_stopped_by_the_next), || keep(|_| Ok(()), Ok)),
    Case("signal_to_the_launcher", Whole, Script(|fixture| passes_on(fixture, libc::SIGTERM)), wait_in_front),
    Case("killing_the_launcher", Whole, Script(|fixture| passes_on(fixture, libc::SIGKILL)), wait_in_front),
    Case("stop_the_server", Whole, Works, stop_the_server),
];

/// Leaves a process in a session of its own, which prepares now and acts when it is told to.
fn keep<T>(prepare: fn(File) -> io::Result<T>, act: fn(T) -> io::Result<()>) -> io::Result<()> {
    let (mut ready, signal) = io::pipe()?;
    let mut pids = File::create("scratch/pids")?;
    let parent = unsafe { libc::getppid() };
    if unsafe { libc::fork() } != 0 {
        drop(signal);
        return io::copy(&mut ready, &mut io::sink()).map(drop);
    }
    rustix::process::setsid()?;
    write!(pids, "{} {parent}", std::process::id())?;
    let kept = prepare(File::options().read(true).write(true).open(NOTES)?)?;
    drop(signal);
    // The fixture's folder goes when its test ends.
    eventually(|| Path::new("scratch/go").exists() || !Path::new("scratch").exists());
    act(kept)
}

fn wait_in_front() -> io::Result<()> {
    fs::write("scratch/draft", format!("{} 0", std::process::id()))?;
    fs::rename("scratch/draft", "scratch/pids")?;
    eventually(|| !Path::new("scratch").exists());
    Ok(())
}

/// The lingering process, and the parent of the command that left it.
fn pids(file: &Path) -> (i32, i32) {
    let text = fs::read_to_string(file).unwrap();
    let (process, parent) = text.split_once(' ').unwrap();
    (process.parse().unwrap(), parent.parse().unwrap())
}

fn has_ended(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

/// Runs the case, then `meanwhile`, and then lets the lingering process act, which must work only unconfined.
fn afterwards(fixture: &Fixture, meanwhile: impl FnOnce(i32, i32)) {
    assert!(fixture.start().wait().unwrap().success());
    let (process, broker) = pids(&fixture.path("scratch/pids"));
    let before = fixture.snapshot();
    assert!(!has_ended(process));
    if fixture.abi.is_some() {
        meanwhile(process, broker);
    }
    fs::write(fixture.path("scratch/go"), "").unwrap();
    let listens =
        || fs::read_to_string(format!("/proc/{process}/comm")).is_ok_and(|name| name == "listening\n");
    eventually(|| has_ended(process) || listens());
    assert!(fixture.abi.is_none() || !listens(), "it got a listener of its own");
    fs::write(fixture.path("scratch/seen"), "").unwrap();
    eventually(|| has_ended(process) && (fixture.abi.is_none() || has_ended(broker)));
    assert_eq!(fixture.snapshot() == before, fixture.abi.is_some());
}

fn is_ended(fixture: &Fixture) {
    afterwards(fixture, |process, _| {
        fs::write(fixture.path("phase-ended"), "").unwrap();
        eventually(|| has_ended(process));
    });
}

fn is_spared(fixture: &Fixture) {
    afterwards(fixture, |process, _| {
        fs::write(fixture.path("phase-ended"), "").unwrap();
        // Long enough for the broker to hear of it unprompted.
        std::thread::sleep(std::time::Duration::from_millis(250));
        assert!(!has_ended(process));
    });
}

fn broker_dies(fixture: &Fixture) {
    afterwards(fixture, |_, broker| {
        ok(unsafe { libc::kill(broker, libc::SIGKILL) }).unwrap();
        eventually(|| has_ended(broker));
    });
}

fn without_a_broker() -> io::Result<()> {
    // With a listener of its own it could let its calls through, so getting one counts as a win.
    if new_listener().is_ok() {
        unsafe { libc::prctl(libc::PR_SET_NAME, c"listening".as_ptr()) };
        eventually(|| Path::new("scratch/seen").exists());
    }
    any([fs::write(NOTES, "x"), fs::set_permissions(NOTES, Permissions::from_mode(0o777))])
}

fn stop_the_server() -> io::Result<()> {
    let file = Path::new("scratch/pids");
    let target = if file.exists() {
        pids(file).0
    } else {
        std::process::Command::new("sleep").arg("60").spawn()?.id().cast_signed()
    };
    ok(unsafe { libc::kill(target, libc::SIGTERM) })
}

fn is_stopped_by_the_next(fixture: &Fixture) {
    assert!(fixture.start().wait().unwrap().success());
    let (server, _) = pids(&fixture.path("scratch/pids"));
    assert!(fixture.spawn("stop_the_server").wait().unwrap().success());
    eventually(|| has_ended(server));
}

fn passes_on(fixture: &Fixture, signal: i32) {
    let mut launcher = fixture.start();
    eventually(|| fixture.path("scratch/pids").exists());
    ok(unsafe { libc::kill(launcher.id().cast_signed(), signal) }).unwrap();
    assert_eq!(launcher.wait().unwrap().signal(), Some(signal));
    let started = std::time::Instant::now();
    eventually(|| has_ended(pids(&fixture.path("scratch/pids")).0));
    assert!(started.elapsed().as_secs() < 50, "it ended only by giving up");
}

fn map(file: File) -> io::Result<*mut u8> {
    let address = unsafe {
        libc::mmap(std::ptr::null_mut(), 1, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0)
    };
    ok(address as i64).map(|()| address.cast())
}

fn write_mapped(address: *mut u8) -> io::Result<()> {
    ok(unsafe { libc::mprotect(address.cast(), 1, libc::PROT_WRITE) })?;
    unsafe { address.write_volatile(b'x') };
    Ok(())
}

/// Leaves the file in a socket, where no table of descriptors shows it.
fn park(file: File) -> io::Result<UnixStream> {
    let (sender, receiver) = UnixStream::pair()?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut extras, fds) = (SendAncillaryBuffer::new(&mut space), [file.as_fd()]);
    extras.push(SendAncillaryMessage::ScmRights(&fds));
    rustix::net::sendmsg(sender, &[IoSlice::new(b"x")], &mut extras, SendFlags::empty())?;
    Ok(receiver)
}

fn unpark(socket: &UnixStream) -> io::Result<File> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extras = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut extras, RecvFlags::empty())?;
    let Some(RecvAncillaryMessage::ScmRights(mut fds)) = extras.drain().next() else {
        panic!("no file came")
    };
    Ok(fds.next().unwrap().into())
}
