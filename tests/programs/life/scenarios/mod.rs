//! Picks the scenario to run, and has the helpers that scenarios share.

mod allocator;
#[path = "../../config.rs"]
mod config;
#[cfg(unix)]
mod descriptors;
mod destructors;
mod disk;
mod endings;
#[cfg(unix)]
mod flight;
#[cfg(unix)]
mod forks;
mod identity;
#[cfg(unix)]
mod limits;
mod load;
mod logger;
mod overload;
mod plugins;
mod production;
#[cfg(unix)]
mod sandbox;
#[cfg(unix)]
mod scheduling;
#[cfg(unix)]
mod signals;
#[cfg(windows)]
mod thread_ends;

use profiler::perf_block;

pub(crate) fn run() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    logger::install_if_asked();
    let words = config::apply_settings(&arguments);
    match words[..] {
        ["frames", count] => frames(number(count)),
        ["end", how] => endings::end_among_threads(how),
        ["spin"] => endings::spin(),
        ["thread-locals"] => destructors::thread_locals(),
        #[cfg(target_os = "linux")]
        ["thread-names"] => destructors::thread_names(),
        ["allocator"] => allocator::allocate_on_threads(),
        ["steady"] => allocator::count_in_steady_state(false),
        ["steady", "stalled"] => allocator::count_in_steady_state(true),
        ["errno"] => allocator::keep_errno(),
        ["logger"] => logger::log_from_scopes(),
        ["stalled", count] => logger::record_while_stalled(number(count)),
        ["flood", threads, count, ending] => {
            overload::flood(number(threads), number(count), ending)
        }
        ["calm-down"] => overload::flood_and_calm_down(),
        ["trickle", count] => overload::trickle(number(count)),
        ["burst", threads] => overload::burst(number(threads)),
        ["dead-writer", count] => logger::record_without_writer(number(count)),
        ["reload", path] => plugins::reload(path),
        ["stall-plugin", path, how] => plugins::stall(path, how),
        ["roots", count] => load::measured(|| ticks(number(count))),
        ["children", count] => load::measured(|| load::under_one_root(number(count))),
        ["threads", threads, count] => load::in_parallel(number(threads), number(count)),
        ["short-threads", count] => load::measured(|| load::short_threads(number(count))),
        ["idle-threads", count] => load::measured(|| load::idle_threads(number(count))),
        ["deep-threads", count] => load::deep_idle_threads(number(count)),
        ["recurse", levels] => load::measured(|| load::recurse_deeply(number(levels))),
        ["unwritable", how] => disk::block_and_unblock(how),
        ["remove-log", how] => disk::remove_log(how),
        ["brief-plugin", path, how, pause] => plugins::use_briefly(path, how, pause),
        ["pause", count] => production::pause_between(number(count)),
        ["crash", count] => production::crash_after(number(count)),
        ["reset", names] => production::reset_among_names(number(names)),
        ["thread-ids"] => identity::print_thread_ids(),
        #[cfg(windows)]
        ["thread-ends"] => thread_ends::count_at_exit(),
        #[cfg(windows)]
        ["thread-ends", path] => thread_ends::count_after_unloading(path),
        #[cfg(unix)]
        _ => run_on_unix(&words),
        #[cfg(not(unix))]
        _ => panic!("no such scenario: {words:?}"),
    }
}

#[cfg(unix)]
fn run_on_unix(words: &[&str]) {
    match *words {
        ["hang"] => signals::hang(),
        ["wait-for-signal"] => signals::wait_for_signal(),
        ["exit-in-handler"] => signals::exit_in_handler(),
        ["end-main-thread"] => signals::end_main_thread(),
        ["thread-keys"] => destructors::thread_keys(),
        ["around-main" | "only-after-shutdown"] => println!("main"),
        ["work-for-ever"] => flight::work_for_ever(),
        ["die", how, count] => flight::die(how, number(count)),
        ["crowd", count] => flight::crowd(number(count)),
        ["fork"] => forks::fork_in_scope(),
        ["fork-storm", count] => forks::fork_while_recording(number(count)),
        ["fork-from-thread"] => forks::fork_from_thread(),
        ["close-descriptors"] => production::close_descriptors(),
        ["watch-descriptors"] => descriptors::expect_no_change(),
        ["close-and-reuse", rounds] => descriptors::close_and_reuse(number(rounds)),
        ["filtered", manner, calls, ref scenario @ ..] => sandbox::launch(manner, calls, scenario),
        ["orphan"] => production::orphan_a_child(),
        ["outlive-child"] => production::outlive_a_child(),
        ["daemon"] => forks::daemonize(),
        ["full-disk", how] => disk::fill_and_free(how),
        ["limited", limit, room, wanted] => {
            limits::allocate_under(limit, number(room), number(wanted))
        }
        ["heaps", room] => limits::count_heaps(number(room)),
        ["late-limit"] => limits::outgrow_a_late_limit(),
        ["no-memory"] => limits::without_memory(),
        ["locked", when] => limits::record_locked(when),
        ["growth"] => limits::watch_growth(),
        ["outrun-in-real-time"] => limits::outrun_in_real_time(),
        ["scheduled", thread, changes] => scheduling::start_writer_from(thread, changes),
        ["deadline", then] => scheduling::begin_under_deadline(then),
        ["no-threads", then] => scheduling::begin_without_threads(then),
        _ => panic!("no such scenario: {words:?}"),
    }
}

fn number(text: &str) -> u64 {
    text.parse().unwrap()
}

/// A size in bytes from `/proc/self/status`, such as `VmRSS:`. It is 0 on Windows.
fn status_bytes(field: &str) -> u64 {
    if cfg!(windows) {
        return 0;
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    number(status.split_once(field).unwrap().1.split_whitespace().next().unwrap()) * 1024
}

/// Ends `count` roots called `frame`, each with one `step`.
fn frames(count: u64) {
    for _ in 0..count {
        perf_block!("frame");
        perf_block!("step");
    }
}

/// Ends `count` scopes called `tick`.
fn ticks(count: u64) {
    for _ in 0..count {
        perf_block!("tick");
    }
}

fn park_for_ever() -> ! {
    loop {
        std::thread::park();
    }
}

fn print_flush() {
    match profiler::flush() {
        Ok(()) => println!("flushed"),
        Err(error) => println!("{error}"),
    }
}
