//! Hosts that watch their descriptors, or close those that they did not open.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use super::{frames, print_flush};

fn open_descriptors() -> Vec<std::ffi::OsString> {
    fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().file_name()).collect()
}

/// Fails if the profiler has a file in the host's table, or keeps one of the host's open.
pub(super) fn expect_no_change() {
    let (mut near, far) = UnixStream::pair().unwrap();
    let before = open_descriptors();
    frames(1);
    print_flush();
    assert_eq!(open_descriptors(), before);
    drop(far);
    near.set_nonblocking(true).unwrap();
    assert_eq!(near.read(&mut [0]).unwrap(), 0, "the socket's other end is closed");
}

/// Each round records, closes all descriptors, is given their numbers again, and checks that the
/// files behind those stay as it leaves them.
pub(super) fn close_and_reuse(rounds: u64) {
    for _ in 0..rounds {
        frames(50);
        (3..80).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        let open = |n| File::options().create(true).append(true).open(format!("own-{n}")).unwrap();
        let files: Vec<File> = (3..70).map(open).collect();
        files.iter().for_each(|mut file| file.write_all(b"x").unwrap());
    }
    print_flush();
    for n in 3..70 {
        assert_eq!(fs::read(format!("own-{n}")).unwrap(), vec![b'x'; rounds as usize]);
    }
}
