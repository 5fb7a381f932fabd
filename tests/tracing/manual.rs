//! Runs the Rust examples in the README and the manual, as documentation tests. They are in this
//! package because some of them need `tracing`.
#![cfg(all(doctest, feature = "profiler"))]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../../README.md",
    first_profile: "../../docs/first-profile.md",
    frame_spikes: "../../docs/frame-spikes.md",
    async_service: "../../docs/async-service.md",
    gate: "../../docs/gate.md",
    vtune: "../../docs/vtune.md",
    attribute: "../../docs/reference/attribute.md",
    macros: "../../docs/reference/macros.md",
    settings: "../../docs/reference/settings.md",
}
