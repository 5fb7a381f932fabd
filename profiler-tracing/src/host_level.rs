//! Finds the most verbose level that the host's own layers want.
//!
//! Our layer wants spans of every level, but `tracing` has one maximum level for spans, events and
//! checks such as `enabled!`. So the layer has to refuse what that maximum would have held back. A
//! layer can only see those that were added before it, and so must first make sure that it is the
//! last. It asks the whole subscriber about two made-up callsites, and answers for them itself.

use tracing_core::callsite::DefaultCallsite;
use tracing_core::{Dispatch, Interest, Kind, Level, LevelFilter, Metadata, Subscriber, metadata};
use tracing_subscriber::Registry;

macro_rules! probe {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        static $name: Metadata<'static> = {
            static CALLSITE: DefaultCallsite = DefaultCallsite::new(&$name);
            metadata! {
                name: stringify!($name),
                target: module_path!(),
                level: Level::TRACE,
                fields: &[],
                callsite: &CALLSITE,
                kind: Kind::EVENT,
            }
        };
    };
}

probe! {
    /// Comes back as `sometimes` only if no later filter has refused it.
    REFUSED
}
probe! {
    /// Comes back as `never` only if no later layer wants it. One without a filter wants all.
    WANTED
}

/// The level of the subscriber `S` below our layer, unless `dispatch` may have further layers.
pub(crate) fn find<S: Subscriber>(dispatch: &Dispatch) -> Option<LevelFilter> {
    let level = dispatch.downcast_ref::<S>()?.max_level_hint()?;
    let is_last = dispatch.register_callsite(&REFUSED).is_sometimes()
        && dispatch.register_callsite(&WANTED).is_never();
    is_last.then_some(level)
}

/// Our layer's interest in `metadata`, if that is one of the made-up callsites.
///
/// By now the filters of later layers have given theirs. The registry returns the sum of all so far,
/// or `always` if there was none.
pub(crate) fn answer<S: Subscriber>(
    metadata: &'static Metadata<'static>,
    dispatch: impl FnOnce() -> Option<Dispatch>,
) -> Option<Interest> {
    let is_probe = |probe| std::ptr::eq(metadata, probe);
    let never_if = |is_never| if is_never { Interest::never() } else { Interest::sometimes() };
    if is_probe(&REFUSED) {
        let sum = dispatch()?.downcast_ref::<Registry>().map(|it| it.register_callsite(metadata));
        Some(never_if(!sum.is_some_and(|sum| sum.is_always())))
    } else if is_probe(&WANTED) {
        Some(never_if(dispatch()?.downcast_ref::<S>()?.register_callsite(metadata).is_never()))
    } else {
        None
    }
}
