//! Picks a scenario, and holds what they share.

mod allocator;
#[path = "../../config.rs"]
mod config;
mod destructors;
mod disk;
mod endings;
mod forks;
mod load;
mod logger;
mod plugins;

use profiler::perf_block;

pub(crate) fn run() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    logger::install_if_asked();
    let words = config::apply_settings(&arguments);
    let number = |text: &str| text.parse::<u64>().unwrap();
    match words[..] {
        ["frames", count] => frames(number(count)),
        ["end", how] => endings::end_among_threads(how),
        ["hang"] => endings::hang(),
        ["spin"] => endings::spin(),
        ["wait-for-signal"] => endings::wait_for_signal(),
        ["exit-in-handler"] => endings::exit_in_handler(),
        ["end-main-thread"] => endings::end_main_thread(),
        ["no-memory"] => endings::without_memory(),
        ["thread-locals"] => destructors::thread_locals(),
        ["thread-keys"] => destructors::thread_keys(),
        ["around-main" | "only-after-shutdown"] => println!("main"),
        ["allocator"] => allocator::allocate_on_threads(),
        ["steady"] => allocator::count_in_steady_state(),
        ["errno"] => allocator::keep_errno(),
        ["logger"] => logger::log_from_scopes(),
        ["stalled", count] => logger::record_while_stalled(number(count)),
        ["dead-writer", count] => logger::record_without_writer(number(count)),
        ["fork"] => forks::fork_in_scope(),
        ["fork-storm", count] => forks::fork_while_recording(number(count)),
        ["fork-from-thread"] => forks::fork_from_thread(),
        ["daemon"] => forks::daemonize(),
        ["reload", path] => plugins::reload(path),
        ["stall-plugin", path, how] => plugins::stall(path, how),
        ["roots", count] => load::measured(|| ticks(number(count))),
        ["children", count] => load::measured(|| load::under_one_root(number(count))),
        ["threads", threads, count] => load::in_parallel(number(threads), number(count)),
        ["short-threads", count] => load::measured(|| load::short_threads(number(count))),
        ["idle-threads", count] => load::measured(|| load::idle_threads(number(count))),
        ["deep-threads", count] => load::deep_idle_threads(number(count)),
        ["recurse", levels] => load::measured(|| load::recurse_deeply(number(levels))),
        ["full-disk", how] => disk::fill_and_free(how),
        ["unwritable", how] => disk::block_and_unblock(how),
        ["remove-log", how] => disk::remove_log(how),
        _ => panic!("no such scenario: {words:?}"),
    }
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
