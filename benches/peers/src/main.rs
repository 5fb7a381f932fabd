//! Takes one measurement of another profiler, set up as its documentation advises.

use fastrace::collector::{Reporter, SpanContext, SpanRecord};
use profiler_benches::{Subject, measure};
use tracing_subscriber::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [peer, task] = &arguments[..] else { return Err("this program is run by `bench`".into()) };
    match peer.as_str() {
        "fastrace" => {
            fastrace::set_reporter(Discard, fastrace::collector::Config::default());
            measure(&Fastrace, task);
        }
        "hotpath" => {
            if std::env::var_os("HOTPATH_METRICS_SERVER_OFF").is_none() {
                return Err(
                    "set HOTPATH_METRICS_SERVER_OFF=true, or hotpath starts a server".into()
                );
            }
            let _guard = hotpath::HotpathGuardBuilder::new("main").build();
            measure(&Hotpath, task);
        }
        "measureme" => {
            let profiler = measureme::Profiler::new("measureme")?;
            let name = profiler.alloc_string("scope");
            measure(&Measureme { profiler, name }, task);
        }
        "puffin" => {
            puffin::set_scopes_on(true);
            let _recent_frames = puffin::GlobalFrameView::default();
            measure(&Puffin, task);
        }
        "tracing-chrome" => {
            let (layer, guard) = tracing_chrome::ChromeLayerBuilder::new().build();
            tracing_subscriber::registry().with(layer).init();
            measure(&TracingChrome(std::sync::Mutex::new(guard)), task);
        }
        "tracy-client" => {
            let _client = tracy_client::Client::start();
            measure(&Tracy, task);
        }
        other => return Err(format!("no peer `{other}`").into()),
    }
    Ok(())
}

/// fastrace at its cheapest: spans go nowhere.
struct Discard;

impl Reporter for Discard {
    fn report(&mut self, _spans: Vec<SpanRecord>) {}
}

struct Fastrace;

impl Subject for Fastrace {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        let _span = fastrace::local::LocalSpan::enter_with_local_parent("scope");
        body();
    }

    #[inline(always)]
    fn frame(&self, body: impl FnOnce()) {
        let root = fastrace::Span::root("frame", SpanContext::random());
        let _parent = root.set_local_parent();
        body();
    }

    fn settle(&self) {
        fastrace::flush();
    }
}

struct Hotpath;

impl Subject for Hotpath {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        hotpath::measure_block!("scope", body());
    }

    /// Its collector has no flush, and drains on a timer.
    fn settle(&self) {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
}

struct Measureme {
    profiler: measureme::Profiler,
    name: measureme::StringId,
}

impl Subject for Measureme {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        let id = measureme::EventId::from_label(self.name);
        let _interval = self.profiler.start_recording_interval_event(self.name, id, 0);
        body();
    }
}

struct Puffin;

impl Subject for Puffin {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        puffin::profile_scope!("scope");
        body();
    }

    /// An application does this once a frame. Here it is kept out of the time per scope.
    fn settle(&self) {
        puffin::GlobalProfiler::lock().new_frame();
    }
}

struct TracingChrome(std::sync::Mutex<tracing_chrome::FlushGuard>);

impl Subject for TracingChrome {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        let _span = tracing::info_span!("scope").entered();
        body();
    }

    /// Its flush does not wait for the writer, which needs about this long for a round.
    fn settle(&self) {
        self.0.lock().iter().for_each(|guard| guard.flush());
        std::thread::sleep(std::time::Duration::from_millis(300));
    }
}

/// With no viewer attached, events wait in its queue.
struct Tracy;

impl Subject for Tracy {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        let _span = tracy_client::span!("scope");
        body();
    }
}
