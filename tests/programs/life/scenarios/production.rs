//! Programs that share a folder of logs, or a file of metrics.

use profiler::perf_block;

use super::{frames, print_flush, ticks};

fn wait_for_input() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

/// Records `count` frames, and as many again once it is resumed.
pub(super) fn pause_between(count: u64) {
    // The first metrics are written at this flush, so only a later update can show the frames.
    ticks(1);
    profiler::flush().unwrap();
    frames(count);
    print_flush();
    wait_for_input();
    frames(count);
}

pub(super) fn crash_after(count: u64) {
    frames(count);
    print_flush();
    #[cfg(unix)]
    unsafe {
        libc::raise(libc::SIGKILL);
    }
    std::process::abort();
}

/// Records under names that need escaping and under `names` plain ones, before and after a reset.
pub(super) fn reset_among_names(names: u64) {
    let odd = ["say \"hi\"", "back\\slash", "two\nlines", "tab\there", &"é".repeat(300)];
    for _ in 0..2 {
        ticks(2000);
        for name in odd.map(str::to_owned).into_iter().chain((0..names).map(|n| format!("n{n}"))) {
            drop(profiler::perf_guard!(dynamic = &name));
        }
        perf_block!("nap");
        std::thread::sleep(std::time::Duration::from_millis(3));
        profiler::reset();
    }
}

#[cfg(unix)]
pub(super) fn close_descriptors() {
    frames(1);
    print_flush();
    (3..1024).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
    println!("closed");
    wait_for_input();
}

/// The parent is killed, and its child lives until its input ends.
#[cfg(unix)]
pub(super) fn orphan_a_child() {
    frames(1);
    print_flush();
    if unsafe { libc::fork() } != 0 {
        crash_after(0);
    }
    println!("orphan");
    wait_for_input();
}

/// A child records and ends while its parent lives.
#[cfg(unix)]
pub(super) fn outlive_a_child() {
    frames(3);
    print_flush();
    if unsafe { libc::fork() } == 0 {
        return ticks(5);
    }
    unsafe { libc::wait(std::ptr::null_mut()) };
    println!("child ended");
    wait_for_input();
}
