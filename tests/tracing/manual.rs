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
    attribute: "../../docs/attribute.md",
    causes: "../../docs/causes.md",
    gate: "../../docs/gate.md",
    instrumenting: "../../docs/instrumenting.md",
    settings: "../../docs/reference/settings.md",
    tracing: "../../docs/tracing.md",
    vtune: "../../docs/vtune.md",
}
