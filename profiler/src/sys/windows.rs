//! Windows. `unix` and `unsupported` have the same items.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use windows_sys::Win32::Foundation::{FILETIME, GetLastError, HANDLE, SetLastError};
use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetCurrentThreadId, GetProcessTimes, GetThreadTimes,
};
use windows_sys::Win32::System::Time::{GetTimeZoneInformation, TIME_ZONE_INFORMATION};

pub(crate) use profiler_log::folder::is_open_for_writing as is_being_written;

const SECOND_NS: u64 = 1_000_000_000;

pub(super) fn register_fork_hooks() {}

/// Runs `work` and puts Windows' last error back, since the host may be about to read it.
#[inline]
pub(crate) fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: it only reads a value of this thread's.
    let before = unsafe { GetLastError() };
    let result = work();
    // SAFETY: it only writes that value.
    unsafe { SetLastError(before) };
    result
}

/// Writes to standard error without std's lock, which a thread that exit has killed may still hold.
pub(crate) fn write_stderr(text: &str) {
    use std::io::IsTerminal;
    use windows_sys::Win32::System::Console::WriteConsoleW;
    let handle = io::stderr().as_raw_handle();
    if io::stderr().is_terminal() {
        let (wide, mut written): (Vec<u16>, _) = (text.encode_utf16().collect(), 0);
        // SAFETY: the length given is that of the text.
        let status = unsafe {
            WriteConsoleW(handle, wide.as_ptr(), wide.len() as u32, &mut written, std::ptr::null())
        };
        if status != 0 {
            return;
        }
    }
    if !handle.is_null() {
        // SAFETY: anybody may write to standard error, and it is never closed here.
        let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_handle(handle) });
        let _ = stderr.write_all(text.as_bytes());
    }
}

pub(crate) fn duplicate_out_of_the_way(file: &File) -> io::Result<File> {
    file.try_clone()
}

/// There is nothing to mark, because Windows itself knows who has a file open for writing.
pub(crate) fn mark_as_being_written(_file: &File) -> bool {
    true
}

pub(crate) fn close(_file: File) {}

pub(crate) fn file_identity(_metadata: &Metadata) -> Option<(u64, u64)> {
    None
}

pub(crate) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = std::fs::read_dir(folder)?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

pub(crate) fn disk_space(folder: &Path) -> Option<super::DiskSpace> {
    let path: Vec<u16> = folder.as_os_str().encode_wide().chain([0]).collect();
    let (mut free, mut total) = (0, 0);
    // SAFETY: the path ends with a zero, and the call only fills in the two numbers.
    let status =
        unsafe { GetDiskFreeSpaceExW(path.as_ptr(), &mut free, &mut total, std::ptr::null_mut()) };
    (status != 0).then_some(super::DiskSpace { total, free })
}

pub(crate) fn is_privileged() -> bool {
    false
}

pub(crate) fn host_name() -> String {
    let mut name = [0u16; 256];
    let mut length = name.len() as u32;
    // SAFETY: the length given is that of the buffer.
    match unsafe { GetComputerNameExW(ComputerNameDnsHostname, name.as_mut_ptr(), &mut length) } {
        0 => "unknown".to_owned(),
        _ => String::from_utf16_lossy(&name[..length as usize]),
    }
}

pub(crate) fn thread_id() -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { GetCurrentThreadId() }.into()
}

/// The rate of the performance counter, which is fixed at boot.
#[inline]
fn counts_per_second() -> u64 {
    static RATE: AtomicU64 = AtomicU64::new(0);
    if RATE.load(Relaxed) == 0 {
        let mut rate = 0;
        // SAFETY: the call only fills in `rate`.
        unsafe { QueryPerformanceFrequency(&mut rate) };
        RATE.store(rate.max(1) as u64, Relaxed);
    }
    RATE.load(Relaxed)
}

#[inline]
pub(crate) fn monotonic_ns() -> u64 {
    let mut counts = 0;
    // SAFETY: the call only fills in `counts`.
    unsafe { QueryPerformanceCounter(&mut counts) };
    match (counts as u64, counts_per_second()) {
        // The usual rate, which needs no division.
        (counts, 10_000_000) => counts * 100,
        (counts, rate) => counts / rate * SECOND_NS + counts % rate * SECOND_NS / rate,
    }
}

/// The sum of the kernel's and the user's time that `get` gives for `handle`.
fn cpu_ns(
    get: unsafe extern "system" fn(
        HANDLE,
        *mut FILETIME,
        *mut FILETIME,
        *mut FILETIME,
        *mut FILETIME,
    ) -> i32,
    handle: HANDLE,
) -> Option<u64> {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: both callers pass a function that only fills in the four times.
    let is_known = unsafe { get(handle, &mut created, &mut ended, &mut kernel, &mut user) } != 0;
    let ns = |time: FILETIME| {
        (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)) * 100
    };
    is_known.then(|| ns(kernel) + ns(user))
}

/// The CPU time of the calling thread.
pub(crate) fn thread_cpu_ns() -> Option<u64> {
    // SAFETY: it only returns a constant.
    cpu_ns(GetThreadTimes, unsafe { GetCurrentThread() })
}

/// The CPU time of all threads.
pub(crate) fn process_cpu_ns() -> Option<u64> {
    // SAFETY: it only returns a constant.
    cpu_ns(GetProcessTimes, unsafe { GetCurrentProcess() })
}

pub(super) fn monotonic_resolution_ns() -> u64 {
    SECOND_NS.div_ceil(counts_per_second())
}

/// Whether Windows trusts the time stamp counter. It builds its performance counter on that
/// counter, unless it has found it unreliable. It then uses one of two timers on the mainboard,
/// which can be recognised by their rates.
#[cfg(target_arch = "x86_64")]
pub(super) fn system_trusts_tsc(processor: super::processor::Processor) -> bool {
    const ACPI_TIMER_HZ: u64 = 3_579_545;
    // The event timer has to run at 10 MHz or more. Its usual rates are 14.3, 19.2, 24 and 25 MHz.
    const EVENT_TIMER_HZ: std::ops::Range<u64> = 10_000_001..101_000_000;
    let rate = counts_per_second();
    processor.has_invariant_tsc && rate != ACPI_TIMER_HZ && !EVENT_TIMER_HZ.contains(&rate)
}

/// [`utc_offset_seconds`] can load the zone's names from a DLL, which needs the loader's lock. So
/// the writer must not call it.
pub(crate) const UTC_OFFSET_IS_REPEATABLE: bool = false;

pub(crate) fn utc_offset_seconds() -> i64 {
    const IN_STANDARD_TIME: u32 = 1;
    const IN_SUMMER_TIME: u32 = 2;
    let mut zone = TIME_ZONE_INFORMATION::default();
    // SAFETY: the call only fills in `zone`.
    let seasonal_minutes = match unsafe { GetTimeZoneInformation(&mut zone) } {
        IN_STANDARD_TIME => zone.StandardBias,
        IN_SUMMER_TIME => zone.DaylightBias,
        _ => 0,
    };
    -60 * i64::from(zone.Bias + seasonal_minutes)
}
