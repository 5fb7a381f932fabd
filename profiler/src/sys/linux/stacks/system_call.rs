//! What `/proc` says that a thread is blocked in.

use super::memory::Memory;
use super::unwind::Registers;
use crate::sys::os::status;

pub(super) enum State {
    /// Or ready to run.
    Running,
    Blocked(SystemCall),
}

pub(super) struct SystemCall {
    /// Negative if the thread is blocked outside any, as in a page fault.
    number: i64,
    arguments: [u64; 2],
    pub(super) sp: u64,
    pub(super) pc: u64,
}

/// What a system call's arguments say.
#[derive(Clone, Copy)]
enum Takes {
    Descriptor,
    /// The argument with this index is a path.
    Path(usize),
    Other,
}

macro_rules! calls {
    ($($takes:expr => $($name:ident)*;)*) => {
        &[$($((libc::$name, stringify!($name), $takes)),*),*]
    };
}

/// The calls that can block for long. Any other goes by its number.
const CALLS: &[(i64, &str, Takes)] = calls! {
    Takes::Descriptor => SYS_read SYS_write SYS_pread64 SYS_pwrite64 SYS_readv SYS_writev SYS_preadv
        SYS_pwritev SYS_preadv2 SYS_pwritev2 SYS_fsync SYS_fdatasync SYS_syncfs SYS_sync_file_range
        SYS_flock SYS_fcntl SYS_ioctl SYS_ftruncate SYS_fallocate SYS_fstat SYS_getdents64
        SYS_sendfile SYS_splice SYS_copy_file_range SYS_connect SYS_accept SYS_accept4 SYS_recvfrom
        SYS_recvmsg SYS_recvmmsg SYS_sendto SYS_sendmsg SYS_sendmmsg;
    Takes::Path(0) => SYS_open SYS_stat SYS_lstat SYS_access SYS_rename SYS_unlink SYS_mkdir SYS_rmdir
        SYS_readlink SYS_truncate SYS_statfs;
    Takes::Path(1) => SYS_openat SYS_newfstatat SYS_statx SYS_renameat SYS_renameat2 SYS_unlinkat
        SYS_mkdirat;
    Takes::Other => SYS_futex SYS_nanosleep SYS_clock_nanosleep SYS_poll SYS_ppoll SYS_select
        SYS_pselect6 SYS_epoll_wait SYS_epoll_pwait SYS_io_uring_enter SYS_io_getevents SYS_wait4
        SYS_waitid SYS_pause SYS_rt_sigtimedwait SYS_rt_sigsuspend SYS_sync SYS_msync SYS_mmap
        SYS_munmap SYS_mprotect SYS_madvise SYS_mlock SYS_brk SYS_close SYS_clone SYS_clone3 SYS_vfork
        SYS_semop SYS_semtimedop SYS_msgrcv SYS_msgsnd SYS_mq_timedreceive SYS_mq_timedsend
        SYS_getrandom SYS_restart_syscall;
};

impl State {
    pub(super) fn of(thread_id: u64) -> Option<Self> {
        let mut buffer = [0; 256];
        let line = status::read_into(&mut buffer, &format!("/proc/self/task/{thread_id}/syscall"));
        let mut fields = std::str::from_utf8(line).ok()?.split_ascii_whitespace();
        let Ok(number) = fields.next()?.parse() else { return Some(Self::Running) };
        let hex = |field: &str| u64::from_str_radix(field.strip_prefix("0x")?, 16).ok();
        let words: Vec<u64> = fields.map(hex).collect::<Option<_>>()?;
        let (&arguments, &[sp, pc]) = (words.first_chunk()?, words.last_chunk()?);
        Some(Self::Blocked(SystemCall { number, arguments, sp, pc }))
    }
}

impl SystemCall {
    pub(super) fn registers(&self) -> Registers {
        Registers { pc: self.pc, sp: self.sp, bp: None }
    }

    fn entry(&self) -> Option<(&'static str, Takes)> {
        let (_, name, takes) = CALLS.iter().find(|it| it.0 == self.number)?;
        Some((name.trim_start_matches("SYS_"), *takes))
    }

    pub(super) fn may_await_work(&self) -> bool {
        self.entry().is_some_and(|(name, _)| profiler_log::Backtrace::may_await_work(name))
    }

    /// Its name, and the file that it was given. Each is empty if there is none.
    pub(super) fn describe(&self, thread_id: u64, memory: &Memory) -> (String, String) {
        let Some((name, takes)) = self.entry() else {
            let name = (self.number >= 0).then(|| format!("system call {}", self.number));
            return (name.unwrap_or_default(), String::new());
        };
        let target = match takes {
            // The writer has a table of descriptors of its own, so it asks for the thread's.
            Takes::Descriptor => {
                let link = format!("/proc/self/task/{thread_id}/fd/{}", self.arguments[0] as i32);
                std::fs::read_link(link).unwrap_or_default().to_string_lossy().into_owned()
            }
            Takes::Path(index) => {
                let addresses = (self.arguments[index]..u64::MAX).take(libc::PATH_MAX as usize);
                let bytes = addresses.map_while(|at| memory.array(at)).map(|[byte]| byte);
                String::from_utf8_lossy(&Vec::from_iter(bytes.take_while(|it| *it != 0)))
                    .into_owned()
            }
            Takes::Other => String::new(),
        };
        (name.to_owned(), target)
    }
}
