//! Moves a value into a future that is already pinned.
//!
//! An async block keeps room for what it captures for as long as it lives, in addition to the room
//! for its locals. A value that is captured and then moved into a local is thus stored twice. If
//! the value is passed in during a first poll instead, it is stored only once.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::ptr;
use std::task::{Context, Poll, Waker};

/// Passes one `Value` into a future, and one `Answer` back.
pub struct Handover<Value, Answer> {
    /// Keeps the type from being zero-sized, so that each handover has an address of its own.
    _byte: u8,
    /// Makes the type invariant, so that the giver and the receiver agree on every lifetime.
    _types: PhantomData<fn(&mut (Value, Answer))>,
}

/// The two values in transit. This lives on the stack of [`Handover::give`].
struct Exchange<Value, Answer> {
    value: Cell<Option<Value>>,
    answer: Cell<Option<Answer>>,
}

/// The addresses of the handover whose `give` is running, and of that call's [`Exchange`].
#[derive(Clone, Copy)]
struct Offer {
    handover: *const (),
    exchange: *const (),
}

thread_local! {
    /// Null, or set by a call of `give` that is still running on this thread.
    static OFFER: Cell<Offer> =
        const { Cell::new(Offer { handover: ptr::null(), exchange: ptr::null() }) };
}

/// Puts the earlier offer back when `give` returns or panics, because calls of `give` can nest.
struct Restore(Offer);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        super::local(&OFFER).set(self.0);
    }
}

impl<Value, Answer> Handover<Value, Answer> {
    /// Makes a handover for `value`. The value is returned unchanged, and only serves to infer its
    /// type.
    #[inline(always)]
    pub fn of(value: Value) -> (Self, Value) {
        (Self { _byte: 0, _types: PhantomData }, value)
    }

    /// Polls `future` once. During that poll, the future can [`receive`](Self::receive) `value`.
    ///
    /// Returns `Break` with the output if the future has completed. Otherwise returns `Continue`,
    /// with the future's answer if it gave one.
    #[inline]
    pub fn give<F: Future>(
        &self,
        value: Value,
        future: Pin<&mut F>,
    ) -> ControlFlow<F::Output, Option<Answer>> {
        let exchange = Exchange { value: Cell::new(Some(value)), answer: Cell::new(None) };
        let offer = Offer { handover: self.address(), exchange: ptr::from_ref(&exchange).cast() };
        let _restore = Restore(super::local(&OFFER).replace(offer));
        match future.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => ControlFlow::Break(output),
            Poll::Pending => ControlFlow::Continue(exchange.answer.take()),
        }
    }

    /// Takes the value that was passed to [`give`](Self::give). Only the future that `give` is
    /// polling may call this.
    #[inline]
    pub fn receive(&self) -> Value {
        self.with_exchange(|it| it.value.take()).flatten().expect("`give` is polling the future")
    }

    /// Passes `answer` back to [`give`](Self::give), and suspends the future until its next poll.
    /// If `give` is no longer running, the future just goes on.
    #[inline]
    pub fn answer(&self, answer: Answer) -> impl Future<Output = ()> + use<Value, Answer> {
        let mut must_pause = self.with_exchange(|it| it.answer.set(Some(answer))).is_some();
        std::future::poll_fn(move |_| match std::mem::take(&mut must_pause) {
            true => Poll::Pending,
            false => Poll::Ready(()),
        })
    }

    fn address(&self) -> *const () {
        ptr::from_ref(self).cast()
    }

    #[inline]
    fn with_exchange<R>(&self, work: impl FnOnce(&Exchange<Value, Answer>) -> R) -> Option<R> {
        let Offer { handover, exchange } = super::local(&OFFER).get();
        // SAFETY: the offer is set only while `give` runs further up this thread's stack, where the
        // exchange is. `give` borrows its handover, so a handover at the same address is the same
        // one, and has the same types.
        (handover == self.address()).then(|| work(unsafe { &*exchange.cast() }))
    }
}
