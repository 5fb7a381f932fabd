//! What `#[perf]` expands to. Its names follow the rule at the top of `macros.rs`.

/// The pieces that `#[perf]` puts into a function.
///
/// `$slots` are those of `__perf!(@enabled_site ...)`. The rules from `@unchanged` on are used only with the
/// feature on.
#[doc(hidden)]
#[macro_export]
macro_rules! __perf_attribute {
    (@function_scope $($slots:tt)*) => {
        let __profiler_scope = $crate::__perf!(@sort guard $($slots)* []);
    };
    (@check_options $($slots:tt)*) => { let _ = $crate::__perf!(@enabled_site $($slots)*); };
    (@enabled_site $($slots:tt)*) => { $crate::__perf!(@enabled_site $($slots)*) };
    // A static cannot depend on `Self` or a generic parameter, but an inline constant can.
    (@enabled_site_by_label
        [$($name:expr)?] $text:tt [$($category:expr)?] $when:tt $parent:tt $($suffix:literal)?
    ) => {{
        static __PROFILER_SITES: $crate::__private::SitesByLabel =
            $crate::__private::SitesByLabel::new(|__profiler_name, __profiler_category| {
                $crate::__perf!(@site __profiler_name, __profiler_category $(, $suffix)?)
            });
        let __profiler_site = $crate::__private::SitesByLabel::if_enabled(
            &__PROFILER_SITES,
            const { $crate::__perf!(@optional $($name)?) },
            const { $crate::__perf!(@optional $($category)?) },
        );
        $crate::__perf!(@apply_options __profiler_site, $text $when $parent)
    }};
    (@without_inner_attributes { #!$attribute:tt $($rest:tt)* }) => {
        $crate::__perf_attribute! { @without_inner_attributes { $($rest)* } }
    };
    (@without_inner_attributes { $($statements:tt)* }) => { $($statements)* };

    (@unchanged { $($item:tt)* }) => { $($item)* };
    // The future is pinned beside its wrapper, not in it, which keeps the type as shallow as it was.
    // `pin!` would collide with a user's constant called `pinned`.
    (@await $call:ident $future:ident) => {{
        let mut __profiler_pinned = $future;
        // SAFETY: hygiene keeps all other code from the future, which is dropped where it is.
        $crate::__private::FutureRecorder::wait_for(&mut $call, unsafe {
            ::core::pin::Pin::new_unchecked(&mut __profiler_pinned)
        })
        .await
    }};
    // The inner future takes the arguments and evaluates the options in a poll of its own, before
    // the call begins. `Output::none` is always `None`, so the two `return`s after it never run. They
    // only give the async block the function's return type, which `?` and coercions need.
    (@inner_future
        [$($output:ident)?] [$($receiver:tt)?]
        $arguments:ident { $($packing:tt)* } { $($unpacking:tt)* } { $site:expr } $body:tt
    ) => {{
        $(
            let $output = $crate::__private::Output::UNKNOWN;
            if let ::core::option::Option::Some(__profiler_value) = $output.none() {
                return __profiler_value;
            }
        )?
        let $arguments = ();
        $($packing)*
        let (__profiler_handover, $arguments) = $crate::__private::Handover::of($arguments);
        let __profiler_handover = &__profiler_handover;
        let mut __profiler_inner = async move {
            $(if let ::core::option::Option::Some(__profiler_value) = $output.none() {
                return __profiler_value;
            })?
            $(let _ = &$receiver;)?
            let $arguments = $crate::__private::Handover::receive(__profiler_handover);
            $($unpacking)*
            let () = $arguments;
            let __profiler_site = $site;
            $crate::__private::Handover::answer(__profiler_handover, __profiler_site).await;
            // A match arm drops its temporaries, which may borrow the arguments, in every edition.
            match () { () => $body }
        };
        // SAFETY: as in `@await`, here and below.
        let __profiler_site = match $crate::__private::Handover::give(
            __profiler_handover,
            $arguments,
            unsafe { ::core::pin::Pin::new_unchecked(&mut __profiler_inner) },
        ) {
            ::core::ops::ControlFlow::Continue(__profiler_answer) => __profiler_answer.flatten(),
            // An option has returned from the function, with `?`.
            ::core::ops::ControlFlow::Break(__profiler_value) => return __profiler_value,
        };
        let mut __profiler_call = $crate::__private::FutureRecorder::begin(__profiler_site);
        $crate::__private::FutureRecorder::wait_for(&mut __profiler_call, unsafe {
            ::core::pin::Pin::new_unchecked(&mut __profiler_inner)
        })
        .await
    }};
    (@warn_unreadable) => {
        #[deprecated = "`#[perf]` cannot read this function's syntax, so its loops are not counted"]
        const __PROFILER_UNREADABLE: () = ();
        // `deny(warnings)` must not fail a build only because it records.
        #[warn(warnings)]
        let () = __PROFILER_UNREADABLE;
    };
}
