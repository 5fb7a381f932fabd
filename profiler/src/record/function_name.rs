//! Finds out which function a macro call is in.
//!
//! Each call declares a *marker*: a function whose `type_name` is its path, and so starts with the
//! path of the function around it.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use crate::transport::registry::mix_text;

/// The path of the function around a marker. The marker itself is inside a `__PROFILER_*` static.
fn enclosing(marker_path: &str) -> &str {
    marker_path.rsplit_once("::__PROFILER_").map_or(marker_path, |(function, _)| function)
}

/// A hash of the path of the function around a marker; never 0. Closures that stand side by side
/// in one function have the same path.
pub(super) fn identity(marker_path: &str) -> u64 {
    mix_text(0, enclosing(marker_path)) | 1
}

/// Whether a marker is directly in a `fn` that is not `async`.
///
/// Memory safety rests on this, yet Rust does not guarantee how `type_name` spells a path. So this
/// first checks, on two markers of its own, that async code can be recognised with this compiler.
pub(super) fn is_in_plain_function(marker_path: &str) -> bool {
    async fn marker_in_async_fn() -> &'static str {
        crate::__perf!(@position false).marker_path()
    }
    let markers_in_async_code =
        pin!(async { [crate::__perf!(@position false).marker_path(), marker_in_async_fn().await] });
    // The bodies of closures and futures are spelt `{{closure}}`.
    let looks_plain = |path| !enclosing(path).ends_with('}');
    let polled = markers_in_async_code.poll(&mut Context::from_waker(Waker::noop()));
    matches!(polled, Poll::Ready(paths) if !paths.into_iter().any(looks_plain))
        && looks_plain(marker_path)
}

/// The function around a marker, as `krate::module::Type::method`.
///
/// Closures and async blocks take their function's name. Traits and generic arguments that are not
/// fixed are left out.
pub(super) fn readable(marker_path: &str) -> String {
    let path = enclosing(marker_path);
    let mut name = String::new();
    for segment in split_outside_brackets(path, "::").filter(|s| !s.starts_with("{{")) {
        match segment.strip_prefix('<').and_then(|inner| inner.strip_suffix('>')) {
            Some(qualified) => push_self_type(&mut name, qualified),
            None => push_segment(&mut name, segment),
        }
    }
    name
}

/// Takes `Type as Trait`, `impl Trait for Type` or `impl Type`.
fn push_self_type(name: &mut String, qualified: &str) {
    let self_type = match qualified.strip_prefix("impl ") {
        Some(header) => split_outside_brackets(header, " for ").last(),
        None => split_outside_brackets(qualified, " as ").next(),
    };
    let self_type = self_type.unwrap_or(qualified);
    let trait_path = split_outside_brackets(qualified, " as ").nth(1);
    // In a blanket impl the type has no name, so the trait says more.
    let blanket = self_type.trim_start_matches(['&', ' ']).trim_start_matches("mut ") == "_";
    let path = trait_path.filter(|_| blanket).unwrap_or(self_type);
    if path.contains("::") {
        name.clear();
    }
    split_outside_brackets(path, "::").for_each(|segment| push_segment(name, segment));
}

fn push_segment(name: &mut String, segment: &str) {
    if !name.is_empty() {
        name.push_str("::");
    }
    let is_open = |argument: &str| argument == "_" || argument.starts_with('\'');
    let generic = segment.strip_suffix('>').and_then(|segment| segment.split_once('<'));
    match generic.filter(|(_, arguments)| split_outside_brackets(arguments, ", ").all(is_open)) {
        Some((bare, _)) => name.push_str(bare),
        None => name.push_str(segment),
    }
}

fn split_outside_brackets<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let mut nesting = 0usize;
        for (at, c) in text.char_indices() {
            match c {
                '<' | '(' | '[' => nesting += 1,
                '>' if text[..at].ends_with('-') => {}
                '>' | ')' | ']' => nesting = nesting.saturating_sub(1),
                _ if nesting == 0 && text[at..].starts_with(separator) => {
                    rest = Some(&text[at + separator.len()..]);
                    return Some(&text[..at]);
                }
                _ => {}
            }
        }
        Some(text)
    })
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn paths_read_as_a_person_writes_them() {
        for (compiler, person) in [
            ("app::run", "app::run"),
            ("app::run::{{closure}}::{{closure}}", "app::run"),
            ("app::run::{{closure}}::inner", "app::run::inner"),
            ("app::Map<'_, _, _>::get", "app::Map::get"),
            ("app::Map<u8, app::Key>::get", "app::Map<u8, app::Key>::get"),
            ("<app::Map<_, _> as core::fmt::Display>::fmt", "app::Map::fmt"),
            ("<[u8] as app::Hash>::hash", "[u8]::hash"),
            ("<fn() -> u8 as app::Job>::run", "fn() -> u8::run"),
            ("<_ as app::Job>::run", "app::Job::run"),
            ("app::ops::<impl core::ops::Add<app::V> for f32>::add", "app::ops::f32::add"),
            ("app::ops::<impl app::Job for app::Task<_>>::run", "app::Task::run"),
            ("app::ops::<impl app::Task>::new", "app::Task::new"),
        ] {
            assert_eq!(readable(&format!("{compiler}::__PROFILER_SITE::__profiler_here")), person);
        }
    }
}
