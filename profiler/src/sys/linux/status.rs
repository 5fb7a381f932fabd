//! Reads small files of `/proc` into the stack, because the heap may be what has run out.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// The start of the file at `path`, which is empty if it cannot be read.
pub(in crate::sys) fn read_into<'a>(buffer: &'a mut [u8], path: &str) -> &'a [u8] {
    let Ok(file) = File::open(path) else { return &[] };
    // Should the number have become the host's, a read at an offset takes nothing away from it.
    let length = file.read_at(buffer, 0).unwrap_or(0);
    crate::sys::close(file);
    &buffer[..length]
}

/// The numbers in these lines of the calling thread's `status`, such as `VmSize:`.
pub(super) fn numbers<const N: usize>(fields: [&str; N]) -> [Option<usize>; N] {
    let mut buffer = [0; 8192];
    let status = read_into(&mut buffer, "/proc/thread-self/status");
    fields.map(|field| {
        status.split(|&byte| byte == b'\n').find_map(|line| {
            let rest = std::str::from_utf8(line).ok()?.strip_prefix(field)?;
            rest.split_whitespace().next()?.parse().ok()
        })
    })
}
