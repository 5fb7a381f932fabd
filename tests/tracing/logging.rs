//! Logs in many ways, under the set-up that the first argument names. It prints only its log.

use std::thread;

use tracing::field::Empty;
use tracing::{Level, Span, debug, debug_span, error, info, info_span, trace_span, warn};
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, fmt, registry, reload};

struct Print;

impl log::Log for Print {
    fn enabled(&self, about: &log::Metadata) -> bool {
        about.level() <= log::max_level() && about.target() != "quiet"
    }

    fn log(&self, it: &log::Record) {
        let place = (it.module_path(), it.file(), it.line());
        println!("{} {} {place:?} {}", it.level(), it.target(), it.args());
    }

    fn flush(&self) {}
}

fn logger<S: tracing::Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    fmt::layer().without_time().with_span_events(FmtSpan::FULL)
}

/// Each error follows a check that fails.
fn checks() -> [bool; 4] {
    let of_log = log::log_enabled!(log::Level::Debug);
    error!("error 1");
    let plain = tracing::enabled!(Level::DEBUG);
    error!("error 2");
    let of_event = tracing::event_enabled!(Level::TRACE);
    error!("error 3");
    let of_span = tracing::span_enabled!(Level::DEBUG);
    let _shown = info_span!("checked").entered();
    error!("error 4");
    [of_log, plain, of_event, of_span]
}

fn events_and_spans() {
    debug!(size = 3, "a detail");
    log::debug!("a detail from log");
    log::warn!("a warning from log");
    info!(target: "quiet", "of another target");
    warn!(text = "quoted", shown = %"plain", list = ?[1, 2], ok = true);
    info!(message = "a message as a field", size = 1.5);
    let request = debug_span!("request", uri = "/", status = Empty);
    let _entered = request.enter();
    request.record("status", 200);
    info_span!("query", rows = Empty).clone().in_scope(|| {
        let _detail = trace_span!("parse").entered();
        info!("inside");
    });
}

/// What the host does with its own span, from inside one that only the profiler wants.
fn current_span() {
    let _job = info_span!("job", user = Empty).entered();
    let _step = debug_span!("step").entered();
    Span::current().record("user", 7);
    let (current, detail) = (Span::current(), debug_span!("detail"));
    let work = move || {
        current.in_scope(|| info!("on another thread"));
        detail.in_scope(|| info_span!("moved").in_scope(|| info!("under a moved span")));
    };
    thread::spawn(work).join().unwrap();
}

fn everything() {
    let answers = checks();
    error!("the checks said {answers:?}");
    events_and_spans();
    current_span();
}

fn main() {
    let (info, debug) = (LevelFilter::INFO, LevelFilter::DEBUG);
    let set_up = std::env::args().nth(1).unwrap();
    let mut work: fn() = everything;
    use profiler_tracing::layer as ours;
    match &*set_up {
        "layer" => registry().with(logger().with_filter(info)).with(ours()).init(),
        "targets" => {
            let targets = Targets::new().with_default(info).with_target("quiet", Level::ERROR);
            registry().with(logger().with_filter(targets)).with(ours()).init();
        }
        "two_loggers" => {
            let first = logger().with_filter(LevelFilter::WARN);
            registry().with(first).with(logger().with_filter(info)).with(ours()).init();
        }
        "global_filter" => registry().with(info).with(logger()).with(ours()).init(),
        "no_filter" => registry().with(logger()).with(ours()).init(),
        "fmt" => fmt().without_time().finish().with(ours()).init(),
        "filtered_layer" => {
            let only_spans = ours().with_filter(filter_fn(|it| it.is_span()));
            registry().with(logger().with_filter(info)).with(only_spans).init();
        }
        "reload" => {
            let (filter, handle) = reload::Layer::new(info);
            registry().with(logger().with_filter(filter)).with(ours()).init();
            for level in [LevelFilter::TRACE, LevelFilter::ERROR, debug] {
                everything();
                handle.reload(level).unwrap();
            }
        }
        "init" | "init_at_trace" => {
            log::set_logger(&Print).unwrap();
            let is_quiet = set_up == "init";
            log::set_max_level(
                if is_quiet { log::Level::Info } else { log::Level::Trace }.to_level_filter(),
            );
            profiler_tracing::init().unwrap();
        }
        // In the rest the layer is not the last, and so cannot know what the host wants.
        not_last => {
            work = events_and_spans;
            let first = || logger().with_filter(info);
            match not_last {
                "first" => {
                    registry().with(ours()).with(logger().with_filter(info)).init();
                    checks();
                }
                "before_verbose" => {
                    let last = logger().with_filter(LevelFilter::TRACE);
                    registry().with(first()).with(ours()).with(last).init();
                }
                "before_targets" => {
                    let last = logger().with_filter(Targets::new().with_target("logging", debug));
                    registry().with(first()).with(ours()).with(last).init();
                }
                "before_global" => {
                    registry().with(first()).with(ours()).with(logger()).with(debug).init();
                }
                "before_unfiltered" => registry().with(first()).with(ours()).with(logger()).init(),
                other => panic!("no set-up {other}"),
            }
        }
    }
    work();
}
