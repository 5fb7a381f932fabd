//! Takes one measurement of another profiler, set up as its documentation advises.

mod dial9;
mod tracy;

use fastrace::collector::{Reporter, SpanContext, SpanRecord};
use profiler_benches::trees::{NAMES, Named};
use profiler_benches::{Subject, impl_named, measure_named};
use tracing_subscriber::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [peer, task] = &arguments[..] else { return Err("this program is run by `bench`".into()) };
    match peer.as_str() {
        "dial9" => measure_named(&dial9::Dial9::start()?, task),
        "fastrace" => {
            fastrace::set_reporter(Discard, fastrace::collector::Config::default());
            measure_named(&Fastrace, task);
        }
        "hotpath" => {
            if std::env::var_os("HOTPATH_METRICS_SERVER_OFF").is_none() {
                return Err(
                    "set HOTPATH_METRICS_SERVER_OFF=true, or hotpath starts a server".into()
                );
            }
            let _guard = hotpath::HotpathGuardBuilder::new("main").build();
            measure_named(&Hotpath, task);
        }
        "measureme" => {
            let profiler = measureme::Profiler::new("measureme")?;
            let name = profiler.alloc_string("scope");
            let names =
                std::array::from_fn(|name| profiler.alloc_string(&*format!("scope {name}")));
            measure_named(&Measureme { profiler, name, names }, task);
        }
        "puffin" => {
            puffin::set_scopes_on(true);
            let _recent_frames = puffin::GlobalFrameView::default();
            measure_named(&Puffin, task);
        }
        "tracing-chrome" => {
            let (layer, guard) = tracing_chrome::ChromeLayerBuilder::new().build();
            tracing_subscriber::registry().with(layer).init();
            measure_named(&TracingChrome(std::sync::Mutex::new(guard)), task);
        }
        "tracy-client" => {
            tracy::with_reader(|| measure_named(&Tracy, task));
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

macro_rules! fastrace_scope {
    ($name:tt, $body:ident) => {{
        let _span = fastrace::local::LocalSpan::enter_with_local_parent($name);
        $body()
    }};
}

impl_named!(Fastrace, fastrace_scope);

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

macro_rules! hotpath_scope {
    ($name:tt, $body:ident) => {{ hotpath::measure_block!($name, $body()) }};
}

impl_named!(Hotpath, hotpath_scope);

struct Measureme {
    profiler: measureme::Profiler,
    name: measureme::StringId,
    names: [measureme::StringId; NAMES],
}

impl Measureme {
    #[inline(always)]
    fn interval(&self, name: measureme::StringId, body: impl FnOnce()) {
        let id = measureme::EventId::from_label(name);
        let _interval = self.profiler.start_recording_interval_event(self.name, id, 0);
        body();
    }
}

impl Named for Measureme {
    #[inline(always)]
    fn named<const NAME: usize>(&self, body: impl FnOnce()) {
        self.interval(self.names[NAME], body);
    }
}

impl Subject for Measureme {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        self.interval(self.name, body);
    }
}

struct Puffin;

impl Subject for Puffin {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        puffin::profile_scope!("scope");
        body();
    }

    /// An application does this once a frame. Here it counts for the whole process only.
    fn settle(&self) {
        puffin::GlobalProfiler::lock().new_frame();
    }
}

macro_rules! puffin_scope {
    ($name:tt, $body:ident) => {{
        puffin::profile_scope!($name);
        $body()
    }};
}

impl_named!(Puffin, puffin_scope);

struct TracingChrome(std::sync::Mutex<tracing_chrome::FlushGuard>);

impl Subject for TracingChrome {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        let _span = tracing::info_span!("scope").entered();
        body();
    }

    fn settle(&self) {
        self.0.lock().iter().for_each(|guard| guard.flush());
    }
}

macro_rules! tracing_scope {
    ($name:tt, $body:ident) => {{
        let _span = tracing::info_span!($name).entered();
        $body()
    }};
}

impl_named!(TracingChrome, tracing_scope);

struct Tracy;

impl Subject for Tracy {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        let _span = tracy_client::span!("scope");
        body();
    }
}

macro_rules! tracy_scope {
    ($name:tt, $body:ident) => {{
        let _span = tracy_client::span!($name);
        $body()
    }};
}

impl_named!(Tracy, tracy_scope);
