//! A log that cannot be written for a while.

use std::fs::{self, File};

use super::{frames, print_flush, ticks};

/// Records 8,000 scopes while the log cannot be written, and then 10 ticks while it can.
fn fail_and_recover(repair: impl FnOnce()) {
    for _ in 0..2 {
        frames(2000);
        print_flush();
    }
    repair();
    ticks(10);
    print_flush();
}

#[cfg(unix)]
fn limit_file_size(bytes: libc::rlim_t) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
}

/// Fills the disk or sets a size limit, and later undoes that. Either way the log has room for a
/// note, but not for the frames.
#[cfg(unix)]
pub(super) fn fill_and_free(how: &str) {
    frames(1);
    print_flush();
    if how == "limit" {
        limit_file_size(4096);
        fail_and_recover(|| limit_file_size(libc::RLIM_INFINITY));
    } else {
        fs::write("disk/ballast", vec![1; 1 << 20]).unwrap_err();
        fail_and_recover(|| fs::remove_file("disk/ballast").unwrap());
    }
}

pub(super) fn block_and_unblock(how: &str) {
    if how == "file" {
        File::create("perf-logs").unwrap();
        fail_and_recover(|| fs::remove_file("perf-logs").unwrap());
    } else {
        #[cfg(unix)]
        deny_and_permit();
    }
}

#[cfg(unix)]
fn deny_and_permit() {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    let set_mode = |mode| fs::set_permissions("perf-logs", Permissions::from_mode(mode)).unwrap();
    let become_user = |user| assert_eq!(unsafe { libc::seteuid(user) }, 0);
    fs::create_dir("perf-logs").unwrap();
    set_mode(0o555);
    // Permissions do not apply to root.
    let user = unsafe { libc::geteuid() };
    become_user(if user == 0 { 65_534 } else { user });
    fail_and_recover(|| {
        become_user(user);
        set_mode(0o755);
    });
}

/// Deletes or empties the log while the program runs.
pub(super) fn remove_log(how: &str) {
    frames(10);
    print_flush();
    match how {
        "delete" => fs::remove_dir_all("perf-logs").unwrap(),
        _ => drop(File::create(profiler::log_path().unwrap()).unwrap()),
    }
    ticks(10);
}
