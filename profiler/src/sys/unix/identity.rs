//! What the system calls this machine and this thread, and whom the process runs for.

use std::ffi::CStr;

/// The text before the first zero byte.
pub(in crate::sys) fn text_of(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length given is less than the buffer's.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    text_of(&name)
}

/// The number that debuggers and `ps` show for this thread. On systems where we do not know how to
/// get that, it is the `pthread_t`.
#[allow(unreachable_code)]
pub(crate) fn thread_id() -> u64 {
    // SAFETY: none of these has a precondition or can fail, and `id` outlives its call.
    unsafe {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        return libc::syscall(libc::SYS_gettid) as u64;
        #[cfg(target_vendor = "apple")]
        return {
            let mut id = 0;
            libc::pthread_threadid_np(libc::pthread_self(), &mut id);
            id
        };
        #[cfg(target_os = "freebsd")]
        return libc::pthread_getthreadid_np() as u64;
        #[cfg(target_os = "netbsd")]
        return libc::_lwp_self() as u64;
        #[cfg(target_os = "openbsd")]
        return libc::getthrid() as u64;
        libc::pthread_self() as usize as u64
    }
}

/// Whether the program has more rights than its caller, as through setuid or file capabilities.
#[allow(unreachable_code)]
pub(crate) fn is_privileged() -> bool {
    // SAFETY: none of these has a precondition.
    unsafe {
        #[cfg(target_os = "linux")]
        return libc::getauxval(libc::AT_SECURE) != 0;
        #[cfg(any(
            target_vendor = "apple",
            target_os = "freebsd",
            target_os = "netbsd",
            target_os = "openbsd"
        ))]
        return {
            unsafe extern "C" {
                fn issetugid() -> std::ffi::c_int;
            }
            issetugid() != 0
        };
        libc::getuid() != libc::geteuid() || libc::getgid() != libc::getegid()
    }
}
