//! Our macros as subjects.

use std::hint::black_box;
use std::sync::Mutex;
use std::task::{Context, Waker};

use profiler::{perf_block, perf_block_end, perf_function, perf_future, perf_lock, perf_value};
use profiler_benches::{Subject, impl_named};

/// Defines a subject whose children are `$child`, under a plain root.
macro_rules! form {
    ($name:ident |$body:ident| $child:block) => {
        pub(crate) struct $name;

        impl Subject for $name {
            #[inline(always)]
            fn scope(&self, $body: impl FnOnce()) $child

            #[inline(always)]
            fn frame(&self, body: impl FnOnce()) {
                perf_block!("frame", category = "frames");
                body();
            }

            fn settle(&self) {
                profiler::flush().expect("the log cannot be written");
            }
        }
    };
}

form!(
    Block | body | {
        perf_block!("scope");
        body();
    }
);

macro_rules! block {
    ($name:tt, $body:ident) => {{
        perf_block!($name);
        $body()
    }};
}

impl_named!(Block, block);

form!(
    Function | body | {
        perf_function!();
        body();
    }
);

form!(
    EndedBlock | body | {
        perf_block!("scope");
        body();
        perf_block_end!();
    }
);

form!(
    Dynamic | body | {
        perf_block!(dynamic = black_box("left_camera"));
        body();
    }
);

form!(
    Value | body | {
        perf_value!("value", black_box(42));
        body();
    }
);

form!(
    ReadyFuture | body | {
        let future = std::pin::pin!(perf_future!("future", async { body() }));
        let _ = future.poll(&mut Context::from_waker(Waker::noop()));
    }
);

form!(
    OnlyTheRoot | body | {
        body();
    }
);

static LOCK: Mutex<()> = Mutex::new(());

form!(
    Lock | body | {
        drop(perf_lock!("lock", LOCK.lock()));
        body();
    }
);

form!(
    LockInBlock | body | {
        drop({
            perf_block!("lock");
            LOCK.lock()
        });
        body();
    }
);

/// The children of `S`, each inside a scope of its own.
pub(crate) struct EachInAScope<S>(pub(crate) S);

impl<S: Subject> Subject for EachInAScope<S> {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        Function.scope(|| self.0.scope(body));
    }

    #[inline(always)]
    fn frame(&self, body: impl FnOnce()) {
        self.0.frame(body);
    }

    fn settle(&self) {
        self.0.settle();
    }
}
