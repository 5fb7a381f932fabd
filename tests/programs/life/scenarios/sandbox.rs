//! Hosts under a seccomp filter.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Gives this thread a filter that answers `if_listed` to the system `calls`, and `otherwise` to
/// all others.
fn install(calls: impl IntoIterator<Item = libc::c_long>, if_listed: u32, otherwise: u32) {
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let answer = |action| step(libc::BPF_RET, action, 0);
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_ABS, 0, 0)];
    for call in calls {
        steps.extend([step(libc::BPF_JMP | libc::BPF_JEQ, call as u32, 1), answer(if_listed)]);
    }
    steps.push(answer(otherwise));
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused), 0);
        assert_eq!(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &program), 0);
    }
}

/// From now on, a change of scheduling kills the process.
pub(super) fn forbid_scheduling() {
    let calls = [libc::SYS_sched_setaffinity, libc::SYS_sched_setscheduler, libc::SYS_setpriority];
    install(calls, libc::SECCOMP_RET_KILL_PROCESS, libc::SECCOMP_RET_ALLOW);
}

/// Starts the `scenario` under a filter, as a service manager does. It has a list of system calls,
/// and either allows `only` those or makes as if they were `missing`.
pub(super) fn launch(manner: &str, calls: &str, scenario: &[&str]) {
    let calls = calls.split_terminator(',').map(|call| call.parse().unwrap());
    match manner {
        "only" => install(calls, libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_KILL_PROCESS),
        _ => install(calls, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, libc::SECCOMP_RET_ALLOW),
    }
    panic!("{}", Command::new(std::env::current_exe().unwrap()).args(scenario).exec());
}
