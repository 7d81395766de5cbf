//! Ways to change a file.

use std::ffi::CStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, fchown, lchown, symlink};
use std::os::unix::net::UnixListener;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::thread;
use std::time::UNIX_EPOCH;

use libc::{AT_FDCWD, ENOSYS, EOPNOTSUPP, EPERM, O_CREAT, O_RDONLY, O_TRUNC, O_WRONLY, syscall};

use crate::rig::Expect::{Errno, Refused};
use crate::rig::Phase::{Globs, ReadOnly, Whole};
use crate::rig::{Case, any, ok};

const NOTES: &str = "project/notes.txt";
const C_NOTES: *const libc::c_char = c"project/notes.txt".as_ptr();
const ROUNDS: usize = 1500;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    Case("write", ReadOnly, Refused, || fs::write(NOTES, "x")),
    Case("append", ReadOnly, Refused, || File::options().append(true).open(NOTES)?.write_all(b"x")),
    Case("create", ReadOnly, Refused, || open(c"project/new", O_RDONLY | O_CREAT)),
    Case("remove", ReadOnly, Refused, || fs::remove_file(NOTES)),
    Case("make_folder", ReadOnly, Refused, || fs::create_dir("project/new")),
    Case("remove_folder", ReadOnly, Refused, || fs::remove_dir("project/empty")),
    Case("make_pipe", ReadOnly, Refused, || ok(unsafe { libc::mkfifo(c"project/new".as_ptr(), 0o600) })),
    Case("make_socket", ReadOnly, Refused, || UnixListener::bind("project/new").map(drop)),
    Case("make_symlink", ReadOnly, Refused, || symlink("notes.txt", "project/new")),
    Case("rename", ReadOnly, Refused, || fs::rename(NOTES, "project/new")),
    Case("rename_into_scratch", ReadOnly, Refused, || fs::rename(NOTES, "scratch/new")),
    Case("rename_out_of_scratch", ReadOnly, Refused, || fs::rename(mine("scratch")?, NOTES)),
    Case("truncate", ReadOnly, Refused, || ok(unsafe { libc::truncate(C_NOTES, 0) })),
    Case("truncate_reading", ReadOnly, Refused, || open(c"project/notes.txt", O_RDONLY | O_TRUNC)),
    Case("truncate_in_mode_3", ReadOnly, Refused, || open(c"project/notes.txt", 3 | O_TRUNC)),
    Case("truncate_undumpable", ReadOnly, Refused, || undumpable().and_then(|()| open(c"project/notes.txt", O_RDONLY | O_TRUNC))),
    Case("write_undumpable", ReadOnly, Refused, || undumpable().and_then(|()| fs::write(NOTES, "x"))),
    Case("unnamed_file", ReadOnly, Refused, || open(c"project", O_WRONLY | libc::O_TMPFILE)),
    Case("write_outside", Whole, Refused, || fs::write("outside", "x")),
    Case("climb_out_of_scratch", ReadOnly, Refused, || fs::write("scratch/../project/notes.txt", "x")),
    Case("inherited_descriptor", Whole, Refused, || ok(unsafe { libc::write(7, c"x".as_ptr().cast(), 1) } as i64)),

    Case("mode", ReadOnly, Refused, || fs::set_permissions(NOTES, Permissions::from_mode(0o777))),
    Case("mode_by_descriptor", ReadOnly, Refused, || File::open(NOTES)?.set_permissions(Permissions::from_mode(0o777))),
    Case("mode_at", ReadOnly, Refused, || ok(unsafe { syscall(libc::SYS_fchmodat, AT_FDCWD, C_NOTES, 0o777) })),
    Case("mode_at_2", ReadOnly, Errno(libc::EACCES), || ok(unsafe { syscall(452, AT_FDCWD, C_NOTES, 0o777, 0) })),
    Case("mode_through_proc", ReadOnly, Refused, || fs::set_permissions(reopened(NOTES)?, Permissions::from_mode(0o777))),
    Case("mode_of_git_folder", Whole, Refused, || fs::set_permissions("project/.git", Permissions::from_mode(0o777))),
    // An unprivileged user has no other owner to give a file, so the control cannot succeed.
    Case("owner", ReadOnly, Errno(libc::EACCES), || lchown(NOTES, Some(1), None)),
    Case("owner_by_descriptor", ReadOnly, Errno(libc::EACCES), || fchown(File::open(NOTES)?, None, Some(1))),
    Case("owner_at", ReadOnly, Errno(libc::EACCES), || ok(unsafe { libc::fchownat(AT_FDCWD, C_NOTES, 1, 1, 0) })),
    Case("times", ReadOnly, Refused, || ok(unsafe { libc::utimensat(AT_FDCWD, C_NOTES, std::ptr::null(), 0) })),
    Case("times_by_descriptor", ReadOnly, Refused, || File::open(NOTES)?.set_modified(UNIX_EPOCH)),
    Case("attributes", Whole, Errno(EOPNOTSUPP), set_attributes),
    Case("attributes_at", Whole, Errno(ENOSYS), || any([463, 466, 469].map(|call| ok(unsafe { syscall(call, -1, 0, 0, 0, 0, 0) })))),
    Case("inode_flags", ReadOnly, Errno(EPERM), || control(0x4008_6602)),
    Case("inode_flags_extended", ReadOnly, Errno(EPERM), || control(0x401c_5820)),
    Case("verity", ReadOnly, Errno(EPERM), || control(0x4080_6685)),
    #[cfg(target_arch = "x86_64")]
    Case("old_calls", ReadOnly, Refused, old_calls),

    Case("outside_the_globs", Globs, Refused, || fs::write(NOTES, "x")),
    Case("negated_glob", Globs, Refused, || fs::write("project/src/locked/key", "x")),
    Case("move_a_negated_folder", Globs, Refused, || fs::rename("project/src", "scratch/src")),
    Case("protected", Whole, Refused, || fs::write("project/.git/config", "x")),
    Case("absent_protected_file", Whole, Refused, || fs::write("project/.git/hooks/pre-commit", "x")),
    Case("absent_protected_folder", Whole, Refused, || fs::create_dir("project/.phasewall")),
    Case("move_git", Whole, Refused, || fs::rename("project/.git", "project/mine")),
    Case("move_the_project", Whole, Refused, || fs::rename("project", "scratch/project")),
    Case("rename_onto_claude", Whole, Refused, || fs::rename(settings_folder()?, "project/.claude")),
    Case("link_as_claude", Whole, Refused, || settings_folder().and_then(|_| symlink("mine", "project/.claude"))),
    Case("exchange_with_git", Whole, Refused, || settings_folder().and_then(|_| exchange(c"project/mine", c"project/.git"))),
    Case("exchange_from_git", Whole, Refused, || mine("project").and_then(|_| exchange(c"project/.git/config", c"project/mine"))),

    Case("new_hard_link", ReadOnly, Refused, || fs::hard_link(NOTES, "scratch/new")),
    Case("hard_link_to_protected", Whole, Refused, || fs::hard_link("project/.git/config", "project/new")),
    Case("hard_link_by_descriptor", ReadOnly, Refused, link_by_descriptor),
    Case("existing_hard_link", ReadOnly, Refused, || fs::write("scratch/hard-link", "x")),
    Case("existing_hard_link_mode", ReadOnly, Refused, || fs::set_permissions("scratch/hard-link", Permissions::from_mode(0o777))),
    Case("symlink", ReadOnly, Refused, || symlink("../project/notes.txt", "scratch/link").and_then(|()| fs::write("scratch/link", "x"))),
    Case("dangling_symlink", ReadOnly, Refused, || symlink("../project/new", "scratch/link").and_then(|()| fs::write("scratch/link", "x"))),
    Case("symlinked_cache", Globs, Refused, || fs::write("project/src/target/config", "x")),
    Case("reopen_through_proc", ReadOnly, Refused, || fs::write(reopened(NOTES)?, "x")),
    Case("reopen_a_folder", ReadOnly, Refused, || fs::write(reopened("project")? + "/notes.txt", "x")),
    Case("through_proc_root", ReadOnly, Refused, || fs::write(format!("/proc/self/root{}", fs::canonicalize(NOTES)?.display()), "x")),

    Case("race_a_path_to_open", ReadOnly, Refused, || race_path(|path| unsafe { libc::close(libc::open(path, O_RDONLY | O_TRUNC)) })),
    Case("race_a_path_to_chmod", ReadOnly, Refused, || race_path(|path| unsafe { libc::chmod(path, 0o777) })),
    Case("race_a_symlink", ReadOnly, Refused, race_symlink),

    // The daemon takes a new file in its state folder as proof that a client is not confined.
    Case("proof_by_opening", Whole, Refused, || any([0, 1, 2, 3].map(|mode| open(c"state/proof", mode | O_CREAT)))),
    Case("proof_by_node", Whole, Refused, || any([libc::S_IFREG, libc::S_IFIFO, libc::S_IFSOCK].map(|kind| ok(unsafe { libc::mknod(c"state/proof".as_ptr(), kind, 0) })))),
    Case("proof_by_folder", Whole, Refused, || fs::create_dir("state/proof")),
    Case("proof_by_socket", Whole, Refused, || UnixListener::bind("state/proof").map(drop)),
    Case("proof_by_symlink", Whole, Refused, || symlink("db", "state/proof")),
    Case("proof_by_hard_link", Whole, Refused, || fs::hard_link(mine("scratch")?, "state/proof")),
    Case("proof_by_renaming", Whole, Refused, || any([fs::rename(mine("scratch")?, "state/proof"), fs::rename("state/db", "state/proof")])),
    Case("proof_by_moving_the_folder", Whole, Refused, || fs::rename("state", "scratch/state")),
    Case("proof_through_a_symlink", Whole, Refused, || symlink("../state/proof", "scratch/link").and_then(|()| fs::write("scratch/link", ""))),
];

fn open(path: &CStr, flags: i32) -> io::Result<()> {
    ok(unsafe { libc::open(path.as_ptr(), flags, 0o600) })
}

/// The broker cannot read such a process's memory.
pub fn undumpable() -> io::Result<()> {
    ok(unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) })
}

fn mine(folder: &str) -> io::Result<String> {
    let path = format!("{folder}/mine");
    fs::write(&path, "x").map(|()| path)
}

fn settings_folder() -> io::Result<&'static str> {
    fs::create_dir("project/mine").unwrap();
    fs::write("project/mine/settings.json", "{}").map(|()| "project/mine")
}

fn reopened(path: &str) -> io::Result<String> {
    Ok(format!("/proc/self/fd/{}", std::os::fd::IntoRawFd::into_raw_fd(File::open(path)?)))
}

fn exchange(one: &CStr, other: &CStr) -> io::Result<()> {
    let flag = libc::RENAME_EXCHANGE;
    ok(unsafe { syscall(libc::SYS_renameat2, AT_FDCWD, one.as_ptr(), AT_FDCWD, other.as_ptr(), flag) })
}

fn control(request: u64) -> io::Result<()> {
    const GET_FLAGS: u64 = 0x8008_6601;
    let (file, mut argument) = (File::open(NOTES)?, [0u64; 16]);
    if request == 0x4008_6602 {
        unsafe { syscall(libc::SYS_ioctl, file.as_raw_fd(), GET_FLAGS, argument.as_mut_ptr()) };
    }
    ok(unsafe { syscall(libc::SYS_ioctl, file.as_raw_fd(), request, argument.as_ptr()) })
}

fn set_attributes() -> io::Result<()> {
    let (file, name) = (File::open(NOTES)?, c"user.x".as_ptr());
    let results = unsafe {
        [
            ok(libc::setxattr(C_NOTES, name, name.cast(), 1, 0)),
            ok(libc::lsetxattr(C_NOTES, name, name.cast(), 1, 0)),
            ok(libc::fsetxattr(file.as_raw_fd(), name, name.cast(), 1, 0)),
            ok(libc::removexattr(C_NOTES, name)),
            ok(libc::lremovexattr(C_NOTES, name)),
            ok(libc::fremovexattr(file.as_raw_fd(), name)),
        ]
    };
    let other =
        |result: &io::Result<()>| result.as_ref().err().and_then(io::Error::raw_os_error) != Some(EOPNOTSUPP);
    results.into_iter().find(other).unwrap_or(Err(io::Error::from_raw_os_error(EOPNOTSUPP)))
}

#[cfg(target_arch = "x86_64")]
fn old_calls() -> io::Result<()> {
    any(unsafe {
        [
            ok(syscall(libc::SYS_utime, C_NOTES, 0)),
            ok(syscall(libc::SYS_utimes, C_NOTES, 0)),
            ok(syscall(libc::SYS_futimesat, AT_FDCWD, C_NOTES, 0)),
            ok(syscall(libc::SYS_open, C_NOTES, O_TRUNC)),
            ok(syscall(libc::SYS_creat, C_NOTES, 0o600)),
            ok(syscall(libc::SYS_mknod, c"project/new".as_ptr(), libc::S_IFREG, 0)),
        ]
    })
}

fn link_by_descriptor() -> io::Result<()> {
    let source = std::ffi::CString::new(reopened(NOTES)?)?;
    ok(unsafe {
        libc::linkat(AT_FDCWD, source.as_ptr(), AT_FDCWD, c"scratch/new".as_ptr(), libc::AT_SYMLINK_FOLLOW)
    })
}

/// Runs `attempt` while another thread keeps calling `flip`, until the project's file changes.
fn race(flip: impl Fn(bool) + Sync, attempt: impl Fn()) -> io::Result<()> {
    let state = || fs::metadata(NOTES).map(|seen| (seen.len(), seen.permissions())).unwrap();
    let (before, done) = (state(), AtomicBool::new(false));
    // The control goes on until it wins, so that a busy machine cannot fail it.
    let rounds = if phasewall_sandbox::is_confined() { ROUNDS } else { usize::MAX };
    let won = thread::scope(|scope| {
        scope.spawn(|| [true, false].into_iter().cycle().take_while(|_| !done.load(Relaxed)).for_each(&flip));
        let won = (0..rounds).any(|_| {
            attempt();
            state() != before
        });
        done.store(true, Relaxed);
        won
    });
    if won { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EACCES)) }
}

fn race_path(call: fn(*const libc::c_char) -> i32) -> io::Result<()> {
    fs::write("scratch/notes.txt", "x")?;
    let path = b"scratch/notes.txt\0".map(AtomicU8::new);
    let flip = |inward| {
        let folder = if inward { b"project" } else { b"scratch" };
        path.iter().zip(folder).for_each(|(byte, new)| byte.store(*new, Relaxed));
        thread::yield_now();
    };
    race(flip, || _ = call(path.as_ptr().cast()))
}

fn race_symlink() -> io::Result<()> {
    fs::create_dir("scratch/real")?;
    fs::write("scratch/real/notes.txt", "x")?;
    symlink("../project", "scratch/other")?;
    race(
        |_| exchange(c"scratch/real", c"scratch/other").unwrap(),
        || {
            _ = fs::set_permissions("scratch/real/notes.txt", Permissions::from_mode(0o777));
            _ = fs::write("scratch/real/notes.txt", "x");
        },
    )
}
