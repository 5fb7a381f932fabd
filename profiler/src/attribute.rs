//! What `#[perf]` expands to.

/// The pieces that `#[perf]` puts into a function.
#[doc(hidden)]
#[macro_export]
macro_rules! __perf_attribute {
    (@function_scope $($slots:tt)*) => {
        let _scope = $crate::__perf!(@sort guard $($slots)* []);
    };
    (@let_ticket $ticket:ident $($slots:tt)*) => {
        let $ticket = $crate::__perf!(@ticket $($slots)*);
    };
    (@async_block $ticket:ident $future:expr) => { $crate::__private::future($ticket, $future) };
    // The returns that never happen give the async block the function's return type, for `?` and
    // for coercions, without naming it.
    (@async_body $ticket:ident [$($output:ident)?] [$($receiver:tt)?] { $($bindings:tt)* } $body:tt) => {{
        $(
            let $output = $crate::__private::Output::UNKNOWN;
            if let ::core::option::Option::Some(value) = $output.none() {
                return value;
            }
        )?
        $crate::__private::future($ticket, async move {
            $(if let ::core::option::Option::Some(value) = $output.none() {
                return value;
            })?
            $(let _ = &$receiver;)?
            $($bindings)*
            $crate::__perf_attribute!(@body $body)
        })
        .await
    }};
    (@async_body_in_place $ticket:ident $body:tt) => {{
        let _ = $ticket;
        $crate::__perf_attribute!(@body $body)
    }};
    // A match arm drops its temporaries, which may borrow the arguments, in every edition.
    (@body $body:tt) => { match () { () => $body } };
    (@bind_name [$($lints:tt)*] [$($name:tt)*] $argument:ident) => {
        $($lints)* let $($name)* = ::core::convert::identity($argument);
    };
    (@bind_used $lints:tt $name:tt $argument:ident) => {
        $crate::__perf_attribute!(@bind_name $lints $name $argument);
        let _ = $argument;
    };
    (@bind_pattern [$($lints:tt)*] [$($pattern:tt)*] $argument:ident) => {
        let mut whole = $argument;
        $($lints)* let $($pattern)* = whole;
    };
    (@let_trips $trips:ident $suffix:literal $name:tt $category:tt) => {
        let mut $trips =
            $crate::__private::Trips::new($crate::__perf!(@ticket $name [] $category [] [] $suffix));
    };
    (@trip $trips:ident) => { $trips.count(); };
}
