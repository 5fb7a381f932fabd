//! The iterator behind `perf_loop!`.
#![allow(missing_docs, reason = "public only for the macros")]

use crate::backend::{EnabledSite, TripCount};

/// Counts the items taken from an iterator.
#[must_use = "iterators do nothing unless consumed"]
pub struct Loop<I> {
    items: I,
    trips: TripCount,
}

impl<I: Iterator> Loop<I> {
    #[inline(always)]
    pub fn new(site: Option<EnabledSite>, items: impl IntoIterator<IntoIter = I>) -> Self {
        Self { items: items.into_iter(), trips: TripCount::new(site) }
    }

    #[inline(always)]
    fn counted<T>(&mut self, item: Option<T>) -> Option<T> {
        if item.is_some() {
            self.trips.count();
        }
        item
    }
}

impl<I: Iterator> Iterator for Loop<I> {
    type Item = I::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        let item = self.items.next();
        self.counted(item)
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.items.size_hint()
    }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for Loop<I> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<I::Item> {
        let item = self.items.next_back();
        self.counted(item)
    }
}

impl<I: ExactSizeIterator> ExactSizeIterator for Loop<I> {}
