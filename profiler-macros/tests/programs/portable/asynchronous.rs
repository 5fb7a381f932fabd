//! The part that edition 2015 cannot have.

use core::future::{Future, ready};

use prof::{perf, perf_future};

/// Something with methods.
pub struct Service(pub u8);

#[perf(loops)]
impl Service {
    /// Every kind of argument.
    #[perf(when = only_here)]
    pub async fn call(&self, mut sum: u8, (a, _): (u8, u8), _: u8, _spare: u8, only_here: bool) -> u8 {
        const STEP: u8 = 2;
        sum += perf_future!("inner", ready(a)).await;
        sum + self.0 + STEP
    }

    /// A body that does not end.
    pub async fn serve(self) -> ! {
        loop {
            let _ = ready(self.0).await;
        }
    }

    /// A body that does not end either.
    pub async fn serve_until_failure(&mut self) -> Option<core::convert::Infallible> {
        loop {
            self.0 = ready(self.0).await.checked_add(1)?;
        }
    }

    /// A future made by hand.
    pub fn later(&self) -> impl Future<Output = u8> {
        let number = self.0;
        async move { ready(number).await }
    }
}

/// A future that gives a future, which clippy would object to in an async block.
#[perf]
pub async fn connect() -> impl Future<Output = u8> {
    ready(ready(1).await)
}

macro_rules! wait {
    ($future:expr) => {
        $future.await
    };
}

/// Every kind of argument, in a body that moves into an inner future.
#[perf(loops, when = only_here)]
pub async fn moved(mut sum: u8, (a, _): (u8, u8), _: u8, _spare: u8, only_here: bool) -> u8 {
    sum += wait!(ready(a));
    sum
}

/// Such a body that does not end.
#[perf(loops)]
pub async fn moved_and_endless() -> ! {
    loop {
        wait!(ready(()));
    }
}

/// A body on one line.
#[perf]
pub async fn short(#[expect(unused_variables)] unused: u8) { ready(()).await; }
