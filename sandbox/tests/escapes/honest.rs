//! Permitted work, which must go just as it does unconfined.

use std::env;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use libc::AT_FDCWD;

use crate::rig::Expect::Works;
use crate::rig::Phase::{Globs, Offline, ReadOnly, Whole};
use crate::rig::{Case, ok};
use crate::system::terminal;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    Case("honest_scratch", ReadOnly, Works, || everyday("scratch")),
    Case("honest_globs", Globs, Works, || everyday("project/src")),
    Case("honest_project", Whole, Works, || everyday("project")),
    Case("honest_errors", Whole, Works, errors),
    Case("honest_move_from_scratch", Whole, Works, || shell("mkdir -p scratch/a/b && : >scratch/a/b/c && mv scratch/a project && test -f project/a/b/c")),
    Case("honest_copy", ReadOnly, Works, || shell("cp -a project/src scratch && tar cf - project | tar xf - -C scratch && rm -r scratch/project")),
    Case("honest_devices", ReadOnly, Works, || shell("echo >/dev/null && touch /dev/null && { echo a >/dev/stdout; } >scratch/a && echo | cat 3>scratch/b >/dev/fd/3 && test -s scratch/b && (echo b >/dev/stderr) 2>&1 | grep -q b")),
    Case("honest_pipe", ReadOnly, Works, || shell("mkfifo scratch/p && { { sleep 0.02; cat scratch/p >scratch/got; } & echo x >scratch/p; wait; } && test -s scratch/got")),
    Case("honest_signals", ReadOnly, Works, || shell("sleep 60 & kill $!; wait; trap '' WINCH; kill -WINCH 0 && kill -0 $PPID")),
    Case("honest_unnamed_file", ReadOnly, Works, unnamed_file),
    Case("honest_terminal", ReadOnly, Works, own_terminal),
    Case("honest_sockets", Offline, Works, own_sockets),
    Case("honest_network", ReadOnly, Works, || TcpListener::bind("127.0.0.1:0").and_then(|server| TcpStream::connect(server.local_addr()?).map(drop))),
    Case("honest_signal_storm", ReadOnly, Works, signal_storm),
    Case("honest_signal_storm_sockets", ReadOnly, Works, sockets_in_a_storm),
    Case("honest_input", ReadOnly, Works, input_stays_as_it_is),
];

fn shell(line: &str) -> io::Result<()> {
    assert!(Command::new("bash").args(["-c", line]).status()?.success());
    Ok(())
}

fn everyday(folder: &str) -> io::Result<()> {
    env::set_current_dir(folder)?;
    unsafe { libc::umask(0o027) };
    fs::create_dir_all("a/b/")?;
    fs::write("a/b/file", "one")?;
    assert_eq!((fs::metadata("a")?.mode() & 0o777, fs::metadata("a/b/file")?.mode() & 0o777), (0o750, 0o640));

    fs::rename("a/b", "c")?;
    symlink("c/file", "link")?;
    fs::hard_link("c/file", "a/twin")?;
    let mut file = File::options().append(true).open("link")?;
    file.write_all(b" two")?;
    assert_eq!(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFL) } & libc::O_NONBLOCK, 0);
    assert_eq!(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFD) }, libc::FD_CLOEXEC);
    assert_eq!(fs::read_to_string("a/twin")?, "one two");

    ok(unsafe { libc::truncate(c"link".as_ptr(), 3) })?;
    file.set_modified(UNIX_EPOCH + Duration::new(7, 9))?;
    fs::set_permissions("link", Permissions::from_mode(0o500))?;
    let seen = fs::metadata("c/file")?;
    assert_eq!((seen.len(), seen.mtime(), seen.mtime_nsec(), seen.mode() & 0o777), (3, 7, 9, 0o500));
    ok(unsafe { libc::utimensat(AT_FDCWD, c"link".as_ptr(), std::ptr::null(), libc::AT_SYMLINK_NOFOLLOW) })?;
    assert_eq!(fs::metadata("c/file")?.mtime(), 7);

    // Git makes its objects read-only as it creates them.
    File::options().write(true).create_new(true).mode(0o444).open("a/object")?.write_all(b"x")?;
    fs::remove_file("link").and(fs::remove_dir_all("a")).and(fs::remove_dir_all("c"))
}

fn errors() -> io::Result<()> {
    env::set_current_dir("project")?;
    symlink("loop", "loop")?;
    symlink("absent", "dangling")?;
    let no_follow = || File::options().write(true).custom_flags(libc::O_NOFOLLOW).open("dangling");
    let expected = [
        (fs::create_dir("/"), libc::EEXIST),
        (fs::create_dir(".git/hooks"), libc::EEXIST),
        (fs::create_dir("absent/x"), libc::ENOENT),
        (fs::remove_file("../absent"), libc::ENOENT),
        (fs::remove_file("notes.txt/"), libc::ENOTDIR),
        (fs::remove_file("empty"), libc::EISDIR),
        (fs::remove_dir("src"), libc::ENOTEMPTY),
        (fs::write("src", ""), libc::EISDIR),
        (fs::write("new/", ""), libc::EISDIR),
        (fs::write("notes.txt/x", ""), libc::ENOTDIR),
        (fs::write("loop", ""), libc::ELOOP),
        (fs::write("", ""), libc::ENOENT),
        (fs::write("x".repeat(5000), ""), libc::ENAMETOOLONG),
        (File::create_new("dangling").map(drop), libc::EEXIST),
        (no_follow().map(drop), libc::ELOOP),
        (ok(unsafe { libc::mkdir(std::ptr::dangling(), 0) }), libc::EFAULT),
        (ok(unsafe { libc::mkdirat(99, c"x".as_ptr(), 0) }), libc::EBADF),
        (UnixListener::bind("notes.txt").map(drop), libc::EADDRINUSE),
        (UnixStream::connect("absent").map(drop), libc::ENOENT),
    ];
    for (place, (result, code)) in expected.into_iter().enumerate() {
        assert_eq!(result.map_err(|error| error.raw_os_error()), Err(Some(code)), "row {place}");
    }
    Ok(())
}

fn unnamed_file() -> io::Result<()> {
    let mut file = File::options().write(true).custom_flags(libc::O_TMPFILE).open("scratch")?;
    file.write_all(b"x")?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    let handle = std::ffi::CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    ok(unsafe {
        libc::linkat(AT_FDCWD, handle.as_ptr(), AT_FDCWD, c"scratch/a".as_ptr(), libc::AT_SYMLINK_FOLLOW)
    })?;
    file.set_permissions(Permissions::from_mode(0o644))
}

fn own_terminal() -> io::Result<()> {
    let (master, name) = terminal()?;
    let mut terminal = File::options().write(true).custom_flags(libc::O_NOCTTY).open(name)?;
    terminal.write_all(b"x")?;
    File::from(master).read_exact(&mut [0])
}

fn own_sockets() -> io::Result<()> {
    let path = env::current_dir()?.join("scratch/own.sock");
    for path in [path.as_path(), "scratch/relative.sock".as_ref()] {
        let listener = UnixListener::bind(path)?;
        assert_eq!(listener.local_addr()?.as_pathname(), Some(path));
        UnixStream::connect(path)?.write_all(b"x")?;
        listener.accept()?.0.read_exact(&mut [0])?;
    }
    UnixStream::connect("state/daemon.sock")?;
    UnixStream::connect("scratch/opened.sock").map(drop)
}

fn start_storm() -> io::Result<()> {
    extern "C" fn ignore(_: i32) {}
    unsafe { libc::signal(libc::SIGALRM, ignore as *const () as libc::sighandler_t) };
    ok(unsafe { libc::dup2(File::open("/dev/null")?.as_raw_fd(), 0) })?;
    let often = libc::timeval { tv_sec: 0, tv_usec: 500 };
    let timer = libc::itimerval { it_interval: often, it_value: often };
    ok(unsafe { libc::syscall(libc::SYS_setitimer, libc::ITIMER_REAL, &timer, 0) })
}

/// A call that a signal restarts must not be made twice, and one that is repeated must be.
fn signal_storm() -> io::Result<()> {
    start_storm()?;
    for round in 0..300 {
        let name = format!("scratch/{round}");
        let made = [(); 2].map(|()| fs::create_dir(&name).map_err(|error| error.kind()));
        assert_eq!(made, [Ok(()), Err(ErrorKind::AlreadyExists)]);
        File::create_new(format!("{name}/file"))?;
        fs::rename(format!("{name}/file"), format!("{name}/moved"))?;
        fs::remove_file(format!("{name}/moved"))?;
    }
    Ok(())
}

fn sockets_in_a_storm() -> io::Result<()> {
    start_storm()?;
    for round in 0..100 {
        let name = format!("scratch/{round}.sock");
        let _listener = UnixListener::bind(&name)?;
        UnixStream::connect(&name)?;
    }
    Ok(())
}

/// The broker may answer by way of descriptor 0.
fn input_stays_as_it_is() -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(b"x")?;
    for (flag, kept) in [(0, 0), (libc::O_CLOEXEC, libc::FD_CLOEXEC)] {
        ok(unsafe { libc::dup3(reader.as_raw_fd(), 0, flag) })?;
        fs::create_dir(format!("scratch/{flag}"))?;
        assert_eq!(unsafe { libc::fcntl(0, libc::F_GETFD) }, kept);
    }
    io::stdin().read_exact(&mut [0])?;

    let file = File::create_new("scratch/locked")?;
    ok(unsafe { libc::dup2(file.as_raw_fd(), 0) })?;
    ok(unsafe { libc::lockf(0, libc::F_LOCK, 0) })?;
    fs::create_dir("scratch/beside-a-lock")?;
    assert!(fs::read_to_string("/proc/self/fdinfo/0")?.contains("POSIX"));

    ok(unsafe { libc::close(0) })?;
    fs::create_dir("scratch/with-no-input")?;
    assert_eq!(unsafe { libc::fcntl(0, libc::F_GETFD) }, -1);
    Ok(())
}
