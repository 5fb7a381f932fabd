//! The part of a file system that we leave to the host: its last 5%, or its last GiB if that is less.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::sys::{self, DiskSpace};

/// We stop this far above the floor. A write takes whole blocks, and the log needs its last note.
const MARGIN_BYTES: u64 = 16 << 10;

/// How many bytes may still be written in `folder`.
pub(super) fn room_in(folder: &Path) -> u64 {
    // The folder may not have been created yet.
    folder.ancestors().find_map(sys::disk_space).map_or(u64::MAX, room_on)
}

fn room_on(DiskSpace { total, free }: DiskSpace) -> u64 {
    match total {
        // The file system has no size, or does not tell it.
        0 => u64::MAX,
        _ => free.saturating_sub((total / 20).min(1 << 30) + MARGIN_BYTES),
    }
}

/// Fails unless `bytes` may be written in `folder`.
pub(super) fn check(folder: &Path, bytes: usize) -> io::Result<()> {
    const FULL: &str = "No space left but the disk's last 5% or 1 GiB, which the profiler leaves";
    match bytes as u64 <= room_in(folder) {
        true => Ok(()),
        false => Err(io::Error::new(ErrorKind::StorageFull, FULL)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_is_a_twentieth_and_at_most_a_gibibyte() {
        let room = |total: u64, free: u64| {
            room_on(DiskSpace { total: total << 20, free: free << 20 }).div_ceil(1 << 20)
        };
        assert_eq!([room(1000, 60), room(1000, 50), room(1000, 0)], [10, 0, 0]);
        assert_eq!([room(1_000_000, 1034), room(1_000_000, 1024)], [10, 0]);
        assert_eq!(room_on(DiskSpace { total: 0, free: 0 }), u64::MAX);
    }
}
