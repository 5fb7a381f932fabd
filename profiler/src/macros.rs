//! The macros. They expand alike with the feature off and on; only the types behind them differ.
//!
//! Hygiene does not cover items or methods, and a user's constant turns a `let` of the same name
//! into a pattern. So every name that is generated here starts with `__profiler` or `__PROFILER`,
//! and everything else is reached by its full path.

/// A scope to the end of the enclosing block, named `krate::module::Type::method`.
///
/// In a closure or an async block it takes the enclosing function's name. It accepts the
/// [options](crate#options).
///
/// ```
/// fn load() {
///     profiler::perf_function!(category = "io");
/// }
/// # load();
/// ```
#[macro_export]
macro_rules! perf_function {
    ($($options:tt)*) => {
        let __profiler_scope = $crate::__perf!(@function guard $($options)*);
    };
}

/// A named scope to the end of the enclosing block, or to [`perf_block_end!`](crate::perf_block_end).
///
/// It accepts the [options](crate#options).
///
/// ```
/// # let (size, file) = (100, String::from("a.png"));
/// profiler::perf_block!("decode", category = "io", when = size > 64);
/// profiler::perf_block!(dynamic = file);
/// ```
#[macro_export]
macro_rules! perf_block {
    ($($arguments:tt)*) => {
        $crate::__perf!(@named block $($arguments)*);
    };
}

/// Ends the innermost [`perf_block!`] still open in this call of this function, if there is one.
///
/// It runs the block's `sync` closure only in a plain function. In a closure or in async code, use
/// [`perf_guard!`](crate::perf_guard) and `drop` to end a scope with `sync` early.
///
/// ```
/// use profiler::{perf_block, perf_block_end};
///
/// perf_block!("parse");
/// let number: u32 = "42".parse().unwrap();
/// perf_block_end!();
/// assert_eq!(number, 42);
/// ```
#[macro_export]
macro_rules! perf_block_end {
    () => {
        $crate::__private::Position::end_block(
            $crate::__perf!(@position false),
            $crate::__private::Braces.__profiler_hold_a_block(),
        )
    };
}

/// A named scope as a [`Guard`](crate::Guard), which ends it when dropped.
///
/// It accepts the [options](crate#options).
///
/// ```
/// let waiting = profiler::perf_guard!("wait");
/// std::thread::yield_now();
/// drop(waiting);
/// ```
#[macro_export]
macro_rules! perf_guard {
    ($($arguments:tt)*) => {
        $crate::__perf!(@named guard $($arguments)*)
    };
}

/// Wraps a future, so that all its polls count as one call with a busy and a wall time.
///
/// The result is `Send` if the future is. It accepts the [options](crate#options) but `sync`.
///
/// ```
/// async fn answer() -> u32 {
///     profiler::perf_future!("fetch", async { 42 }).await
/// }
/// ```
#[macro_export]
macro_rules! perf_future {
    ($($arguments:tt)*) => {
        $crate::__perf!(@named future $($arguments)*)
    };
}

/// Records a number, a bool or a text, in the current scope if there is one.
///
/// A text is anything that is `AsRef<str>`, a `char`, or `format_args!`. Beyond 256 bytes it is cut,
/// and ends in `…`. The value is evaluated only if it could be recorded. It accepts `category` and `when`.
///
/// ```
/// # let points = [0.0; 3];
/// profiler::perf_value!("points", points.len());
/// profiler::perf_value!("sensor", "front left");
/// ```
#[macro_export]
macro_rules! perf_value {
    ($($arguments:tt)*) => {
        $crate::__perf!(@named value $($arguments)*)
    };
}

/// Wraps what a `for` loop iterates over, and records the trip count as a value.
///
/// The count is recorded however the loop ends. It accepts `category` and `when`.
///
/// ```
/// for n in profiler::perf_loop!("search", 0..100) {
///     if n * n > 50 {
///         break;
///     }
/// }
/// ```
#[macro_export]
macro_rules! perf_loop {
    ($($arguments:tt)*) => {
        $crate::__perf!(@named iteration $($arguments)*)
    };
}

/// Records the wait for a lock as a scope, and gives back the expression's own value.
///
/// A long wait names the thread that had taken the lock, and the scope that it was in. For that,
/// every place that takes the lock has to use this macro with the same name, and be recorded.
///
/// ```
/// use std::sync::Mutex;
///
/// let map = Mutex::new(vec![1]);
/// profiler::perf_lock!("map", map.lock()).unwrap().push(2);
///
/// let shards = [Mutex::new(0), Mutex::new(0)];
/// *profiler::perf_lock!("shard", shards[1].lock(), id = 1).unwrap() += 1;
/// ```
///
/// `id`, an integer, tells apart locks that share a name. It also accepts `category` and `when`.
/// A `try_lock` that fails does not count as taking the lock. For a lock that is awaited, use
/// [`perf_future!`].
#[macro_export]
macro_rules! perf_lock {
    ($($arguments:tt)*) => {
        $crate::__perf!(@named lock $($arguments)*)
    };
}

/// What all the public macros expand to. It works in three steps:
///
/// 1. `@function` and `@named` take the name. A scope without one is named after its function.
/// 2. `@sort` moves one argument at a time into its slot, so that options can come in any order.
///    The slots are `[name] [dynamic] [category] [when] [parent] [sync] [operand]`, and the rules
///    call them by their first letters. A lock keeps its `id` in the slot of `sync`.
/// 3. When no argument is left, the `@sort` rule for the form (`guard`, `block` and so on) writes
///    the code. Each form but `lock` starts from `@enabled_site`, which declares the static `Site`.
#[doc(hidden)]
#[macro_export]
macro_rules! __perf {
    (@function $form:ident $($rest:tt)*) => {
        $crate::__perf! { @sort $form [] [] [] [] [] [] [] $($rest)* }
    };
    (@named $form:ident dynamic = $text:expr $(, $($rest:tt)*)?) => {
        $crate::__perf! { @sort $form [""] [$text] [] [] [] [] [] $($($rest)*)? }
    };
    (@named $form:ident $($key:ident = $($rest:tt)*)?) => {
        ::core::compile_error! { "expected a name first: `\"name\"` or `dynamic = text`" }
    };
    (@named $form:ident $name:expr $(, $($rest:tt)*)?) => {
        $crate::__perf! { @sort $form [$name] [] [] [] [] [] [] $($($rest)*)? }
    };

    (@sort $f:ident $n:tt $d:tt [] $w:tt $p:tt $s:tt $o:tt category = $v:expr $(, $($r:tt)*)?) => {
        $crate::__perf! { @sort $f $n $d [$v] $w $p $s $o $($($r)*)? }
    };
    (@sort $f:ident $n:tt $d:tt $c:tt [] $p:tt $s:tt $o:tt when = $v:expr $(, $($r:tt)*)?) => {
        $crate::__perf! { @sort $f $n $d $c [$v] $p $s $o $($($r)*)? }
    };
    (@sort lock $n:tt $d:tt $c:tt $w:tt $p:tt [] $o:tt id = $v:expr $(, $($r:tt)*)?) => {
        $crate::__perf! { @sort lock $n $d $c $w $p [$v] $o $($($r)*)? }
    };
    (@sort lock $n:tt $d:tt $c:tt $w:tt $p:tt $s:tt $o:tt $key:ident = $($r:tt)*) => {
        ::core::compile_error! { ::core::concat!(
            "unknown or repeated option `", ::core::stringify!($key),
            "`; the options of a lock are `id`, `category` and `when`"
        ) }
    };
    (@sort $f:ident $n:tt $d:tt $c:tt $w:tt [] $s:tt $o:tt parent = $v:expr $(, $($r:tt)*)?) => {
        $crate::__perf! { @sort $f $n $d $c $w [$v] $s $o $($($r)*)? }
    };
    (@sort $f:ident $n:tt $d:tt $c:tt $w:tt $p:tt [] $o:tt sync = $v:expr $(, $($r:tt)*)?) => {
        $crate::__perf! { @sort $f $n $d $c $w $p [$v] $o $($($r)*)? }
    };
    (@sort $f:ident $n:tt $d:tt $c:tt $w:tt $p:tt $s:tt $o:tt $key:ident = $($r:tt)*) => {
        ::core::compile_error! { ::core::concat!(
            "unknown or repeated option `", ::core::stringify!($key),
            "`; the options are `category`, `when`, `parent` and `sync`"
        ) }
    };
    (@sort $f:ident $n:tt $d:tt $c:tt $w:tt $p:tt $s:tt [$($o:expr),*] $v:expr $(, $($r:tt)*)?) => {
        $crate::__perf! { @sort $f $n $d $c $w $p $s [$($o,)* $v] $($($r)*)? }
    };

    (@sort guard [$($name:expr)?] [] $c:tt [] [] [] []) => {
        $crate::__private::plain_guard($crate::__perf!(@static_site [$($name)?] [] $c))
    };
    (@sort block [$name:expr] [] $c:tt [] [] [] []) => {
        use $crate::__private::BlockInBraces as _;
        let __profiler_scope = $crate::__private::Block::plain(
            $crate::__perf!(@static_site [$name] [] $c),
            $crate::__perf!(@position false),
        );
    };
    (@sort guard $n:tt $d:tt $c:tt $w:tt $p:tt [] []) => {
        $crate::__private::guard($crate::__perf!(@enabled_site $n $d $c $w $p))
    };
    (@sort guard $n:tt $d:tt $c:tt $w:tt $p:tt [$sync:expr] []) => {{
        let __profiler_site = $crate::__perf!(@enabled_site $n $d $c $w $p);
        let __profiler_sync = $crate::__perf!(@sync_closure __profiler_site $sync);
        $crate::__private::SyncGuard::begin(__profiler_site, __profiler_sync)
    }};
    (@sort block $n:tt $d:tt $c:tt $w:tt $p:tt [] []) => {
        use $crate::__private::BlockInBraces as _;
        let __profiler_scope = $crate::__private::Block::begin(
            $crate::__perf!(@enabled_site $n $d $c $w $p),
            $crate::__perf!(@position false),
        );
    };
    (@sort block $n:tt $d:tt $c:tt $w:tt $p:tt [$sync:expr] []) => {
        use $crate::__private::BlockInBraces as _;
        let __profiler_site = $crate::__perf!(@enabled_site $n $d $c $w $p);
        let __profiler_sync = $crate::__perf!(@sync_closure __profiler_site $sync);
        let __profiler_position = $crate::__perf!(@position true);
        let __profiler_scope = $crate::__private::SyncBlock::begin(
            __profiler_site,
            __profiler_position,
            &__profiler_sync,
        );
        // SAFETY: `lending_token` returns `Some` only in a function that is neither a closure nor
        // async. The `sync` closure and the loan are locals of that function, and hygiene
        // keeps the user from moving or forgetting them.
        let __profiler_loan = unsafe {
            $crate::__private::SyncClosureLoan::new(
                $crate::__private::SyncBlock::lending_token(&__profiler_scope, __profiler_position),
                &__profiler_sync,
            )
        };
    };
    (@sort future $n:tt $d:tt $c:tt $w:tt $p:tt [] [$future:expr]) => {
        $crate::__private::future($crate::__perf!(@enabled_site $n $d $c $w $p), $future)
    };
    (@sort value $n:tt $d:tt $c:tt $w:tt [] [] [$value:expr]) => {
        if let ::core::option::Option::Some(__profiler_site) =
            $crate::__perf!(@enabled_site $n $d $c $w [])
        {
            $crate::__private::EnabledSite::value(
                __profiler_site,
                $crate::__private::Operand::new(&$value).__profiler_value_ref(),
            );
        }
    };
    (@sort iteration $n:tt $d:tt $c:tt $w:tt [] [] [$items:expr]) => {
        $crate::__private::Loop::new($crate::__perf!(@enabled_site $n $d $c $w []), $items)
    };
    // This expands to a function call and not to a block, so that the expression's temporaries live
    // as long as they would without the macro.
    (@sort lock [$name:expr] [$($text:expr)?] [$($category:expr)?] $when:tt [] [$($id:expr)?] [$lock:expr]) => {
        $crate::__private::LockWait::end(
            $crate::__private::LockWait::begin({
                static __PROFILER_SITE: $crate::__private::Site = $crate::__perf!(
                    @site $crate::__perf!(@optional $name), $crate::__perf!(@optional $($category)?)
                )$(.with_run_time_name(::core::stringify!($text)))?.of_lock();
                match $crate::__perf!(
                    @apply_options $crate::__private::Site::if_enabled(&__PROFILER_SITE),
                    [$($text)?] $when []
                ) {
                    ::core::option::Option::Some(__profiler_site) => {
                        ::core::option::Option::Some((__profiler_site, $crate::__perf!(@id $($id)?)))
                    }
                    ::core::option::Option::None => ::core::option::Option::None,
                }
            }),
            $lock,
            |__profiler_result| $crate::__private::LockOutcome::new(__profiler_result).__profiler_is_taken(),
        )
    };
    (@sort lock $($slots:tt)*) => {
        ::core::compile_error! { "expected a name, and one expression that takes the lock" }
    };
    (@sort future $($slots:tt)*) => {
        ::core::compile_error! { "expected a name, one future, and no `sync`" }
    };
    (@sort value $($slots:tt)*) => {
        ::core::compile_error! { "expected a name, one value, and no `parent` or `sync`" }
    };
    (@sort iteration $($slots:tt)*) => {
        ::core::compile_error! { "expected a name, one iterator, and no `parent` or `sync`" }
    };
    (@sort $($slots:tt)*) => {
        ::core::compile_error! { "expected options such as `category = \"io\"`" }
    };

    // Declares the site, and gives an `Option<EnabledSite>` that is `None` unless it is to record.
    (@enabled_site [$($name:expr)?] $text:tt $category:tt $when:tt $parent:tt $($suffix:literal)?) => {
        $crate::__perf!(
            @apply_options $crate::__private::Site::if_enabled(
                $crate::__perf!(@static_site [$($name)?] $text $category $($suffix)?)
            ),
            $text $when $parent
        )
    };
    (@static_site [$($name:expr)?] [$($text:expr)?] [$($category:expr)?] $($suffix:literal)?) => {{
        static __PROFILER_SITE: $crate::__private::Site = $crate::__perf!(
            @site $crate::__perf!(@optional $($name)?), $crate::__perf!(@optional $($category)?)
            $(, $suffix)?
        )$(.with_run_time_name(::core::stringify!($text)))?;
        &__PROFILER_SITE
    }};
    // `#[perf]` puts braces round the name if it or the category may depend on `Self`.
    (@enabled_site { $name:tt } $($slots:tt)*) => {
        $crate::__perf_attribute!(@enabled_site_by_label $name $($slots)*)
    };
    (@site $name:expr, $category:expr $(, $suffix:literal)?) => {
        $crate::__private::Site::new(
            $name,
            $category,
            ::core::module_path!(),
            ::core::file!(),
            ::core::line!(),
            $crate::__perf!(@enclosing_function),
        )$(.with_suffix($suffix))?
    };
    (@apply_options $site:expr, [$($text:expr)?] [$($when:expr)?] [$($parent:expr)?]) => {
        match $site {
            ::core::option::Option::Some(__profiler_site) => {
                let __profiler_site = ::core::option::Option::Some(__profiler_site);
                $(let __profiler_site =
                    if $when { __profiler_site } else { ::core::option::Option::None };)?
                $(let __profiler_site = match __profiler_site {
                    ::core::option::Option::Some(__profiler_site) => {
                        $crate::__private::EnabledSite::named(
                            __profiler_site,
                            ::core::convert::AsRef::<$crate::__private::Str>::as_ref(&$text),
                        )
                    }
                    ::core::option::Option::None => ::core::option::Option::None,
                };)?
                $(let __profiler_site = match __profiler_site {
                    ::core::option::Option::Some(__profiler_site) => {
                        $crate::__private::EnabledSite::under(__profiler_site, $parent)
                    }
                    ::core::option::Option::None => ::core::option::Option::None,
                };)?
                __profiler_site
            }
            ::core::option::Option::None => ::core::option::Option::None,
        }
    };
    (@position $has_sync:literal) => {{
        static __PROFILER_POSITION: $crate::__private::Position = $crate::__private::Position::new(
            ::core::line!(),
            ::core::column!(),
            $crate::__perf!(@enclosing_function),
            $has_sync,
        );
        &__PROFILER_POSITION
    }};
    (@sync_closure $site:ident $sync:expr) => {
        $crate::__private::sync_closure(match $crate::__private::EnabledSite::syncs($site) {
            true => ::core::option::Option::Some($sync),
            false => ::core::option::Option::None,
        })
    };
    (@id) => { 0 };
    (@id $id:expr) => { $id as ::core::primitive::u64 };
    (@optional) => { ::core::option::Option::None };
    (@optional $value:expr) => {{
        let __profiler_text: &$crate::__private::Str = $value;
        ::core::option::Option::Some(__profiler_text)
    }};
    // `type_name` is not const, so a site keeps a function that calls it.
    (@enclosing_function) => {{
        fn __profiler_here() -> &'static $crate::__private::Str {
            $crate::__private::type_name_of(&__profiler_here)
        }
        __profiler_here
    }};
}

/// `str`, under a path that a user's type of that name cannot shadow.
pub type Str = str;

/// Wraps `type_name_of_val`. Called directly from a macro, it would make clippy warn in a user's
/// crate whose `rust-version` is older than that function.
#[inline(always)]
pub fn type_name_of<T>(value: &T) -> &'static str {
    core::any::type_name_of_val(value)
}
