//! The transport's own source, compiled against loom's atomics and run in every interleaving.

#[allow(dead_code, unreachable_pub)]
#[path = "../src/transport"]
mod transport {
    pub mod chunk;
    pub mod consumer;
    #[path = "../../../profiler-log/src/events/chunk.rs"]
    pub mod layout;
    pub mod pool;
    pub mod producer;
    pub mod size_class;

    /// Replacements for the types of crossbeam, whose atomics loom cannot see.
    ///
    /// They order no more than the originals promise: a value's sender before its receiver. A lock
    /// would order all callers, and so hide a missing ordering that ARM would expose.
    pub mod sync {
        use std::collections::VecDeque;
        use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
        use std::sync::{Arc, Mutex};

        pub use loom::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

        /// The mutex is std's, which loom does not see. So it adds no ordering to the model.
        struct Channel<T> {
            /// Each message, with the number of the call that sent it.
            messages: Mutex<VecDeque<(T, usize)>>,
            capacity: usize,
            /// Numbers the calls, and gives loom a point at which to switch threads.
            calls: AtomicUsize,
            /// One flag for each call. A send releases its flag, and the receive of that message
            /// acquires it.
            sent: [AtomicBool; 32],
        }

        pub struct Sender<T>(Arc<Channel<T>>);
        pub struct Receiver<T>(Arc<Channel<T>>);

        pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
            let (calls, sent) = Default::default();
            let channel = Arc::new(Channel { messages: Mutex::default(), capacity, calls, sent });
            (Sender(channel.clone()), Receiver(channel))
        }

        impl<T> Sender<T> {
            pub fn try_send(&self, item: T) -> Result<(), T> {
                let call = self.0.calls.fetch_add(1, Relaxed);
                self.0.sent[call].store(true, Release);
                let mut messages = self.0.messages.lock().unwrap();
                if messages.len() == self.0.capacity {
                    return Err(item);
                }
                messages.push_back((item, call));
                Ok(())
            }
        }

        impl<T> Receiver<T> {
            pub fn try_recv(&self) -> Result<T, ()> {
                self.0.calls.fetch_add(1, Relaxed);
                let (item, call) = self.0.messages.lock().unwrap().pop_front().ok_or(())?;
                assert!(self.0.sent[call].swap(true, Acquire));
                Ok(item)
            }
        }
    }

    /// A replacement for the system's memory. loom runs all threads of a model on the test's
    /// thread, so these thread-locals are shared within a test, and not between tests.
    pub mod memory {
        use std::cell::Cell;

        use super::sync::AtomicU64;

        thread_local! {
            pub static RECORDING_THREADS_MAY_RESERVE: Cell<bool> = const { Cell::new(true) };
            /// How many more steps the system grants.
            pub static STEPS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
        }

        /// loom fails a model that uses these words on another thread without an ordering.
        pub fn reserve_words(count: usize) -> Option<&'static [AtomicU64]> {
            STEPS_LEFT.set(STEPS_LEFT.get().checked_sub(1)?);
            Some(Vec::leak((0..count).map(|_| AtomicU64::new(0)).collect()))
        }

        pub fn zero_if_cloned(room: usize) -> usize {
            room
        }

        pub fn fault_in_if_locked(_: &'static [AtomicU64]) {}

        pub fn may_reserve_while_recording() -> bool {
            RECORDING_THREADS_MAY_RESERVE.get()
        }
    }
}

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use transport::consumer::{Consumer, Inbox};
use transport::memory::{RECORDING_THREADS_MAY_RESERVE, STEPS_LEFT};
use transport::pool::{Pool, Sizes};
use transport::producer::{Cursor, Producer};
use transport::size_class::ClassSize;

/// A pool that can grow to `steps` chunks of two events each.
fn growing_pool(steps: usize) -> &'static Pool<()> {
    let small = ClassSize { chunk_words: 4, chunks_per_step: 1, steps, given: None };
    let large = ClassSize { chunk_words: 5, chunks_per_step: 1, steps: 0, given: None };
    Box::leak(Box::new(Pool::new(Sizes { small, large, small_backlog: 3 })))
}

fn pool() -> &'static Pool<()> {
    growing_pool(1)
}

/// Sends as many of `words` as there is room for, and returns the ones that it sent.
fn send(pool: &'static Pool<()>, stream: u64, words: &[u64], finish: bool) -> Vec<u64> {
    let (mut producer, cursor) = (Producer::new(pool, stream, ()), Cursor::new());
    let mut sent = Vec::new();
    for &word in words {
        if producer.room(&cursor) > 0 || producer.grow(0) {
            producer.push(&cursor, word);
            sent.push(word);
        }
    }
    if finish {
        producer.finish(&cursor);
    }
    sent
}

#[derive(Default)]
struct Stream {
    inbox: Inbox,
    /// The words that have been read.
    seen: Vec<u64>,
}

struct Writer {
    consumer: Consumer<()>,
    streams: [Stream; 3],
}

impl Writer {
    fn new(pool: &'static Pool<()>) -> Self {
        Self { consumer: Consumer::new(pool), streams: Default::default() }
    }

    fn round(&mut self) {
        while let Some(opened) = self.consumer.receive() {
            self.streams[opened.stream as usize].inbox.push(opened);
        }
        for Stream { inbox, seen } in &mut self.streams {
            inbox.note_published();
            while inbox.is_ready() {
                inbox.read(&mut self.consumer, |words| words.map(|word| seen.push(word)).count());
            }
        }
    }
}

fn model(check: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(check);
}

#[test]
fn words_of_an_open_chunk_are_published_in_order() {
    static SEEN_EARLY: AtomicBool = AtomicBool::new(false);
    model(|| {
        let pool = pool();
        let thread = loom::thread::spawn(move || send(pool, 0, &[1, 2], false));
        let mut writer = Writer::new(pool);
        writer.round();
        assert!([1, 2].starts_with(&writer.streams[0].seen));
        SEEN_EARLY.fetch_or(writer.streams[0].seen == [1], Relaxed);
        thread.join().unwrap();
        writer.round();
        assert_eq!(writer.streams[0].seen, [1, 2]);
        assert!(!writer.streams[0].inbox.is_finished());
    });
    assert!(SEEN_EARLY.load(Relaxed), "no interleaving read a chunk while it was being filled");
}

/// That happens if a signal handler calls `exit` between a word's publication and the cursor's move.
#[test]
fn a_chunk_that_is_sealed_short_of_what_was_read_still_ends_its_stream() {
    model(|| {
        let small = ClassSize { chunk_words: 5, chunks_per_step: 1, steps: 1, given: None };
        let large = ClassSize { chunk_words: 6, steps: 0, ..small };
        let pool = Box::leak(Box::new(Pool::new(Sizes { small, large, small_backlog: 1 })));
        let (mut producer, cursor) = (Producer::new(pool, 0, ()), Cursor::new());
        let mut writer = Writer::new(pool);
        assert!(producer.grow(0));
        producer.push(&cursor, 1);
        // A push that another has interrupted leaves the cursor behind in the same way.
        let interrupted = || {
            producer.push(&cursor, 3);
            producer.push(&cursor, 4);
            writer.round();
            2
        };
        assert!(cursor.try_push(0, interrupted));
        producer.finish(&cursor);
        writer.round();
        assert_eq!(writer.streams[0].seen, [1, 3, 4]);
        assert!(writer.streams[0].inbox.is_finished());
    });
}

#[test]
fn sealing_loses_no_word_and_ends_the_stream_last() {
    model(|| {
        let pool = pool();
        let thread = loom::thread::spawn(move || send(pool, 0, &[1, 2, 3], true));
        let mut writer = Writer::new(pool);
        writer.round();
        let Stream { inbox, seen } = &writer.streams[0];
        assert!([1, 2, 3].starts_with(seen));
        assert!(!inbox.is_finished() || seen.len() == 3);
        thread.join().unwrap();
        writer.round();
        assert_eq!(writer.streams[0].seen, [1, 2, 3]);
        assert!(writer.streams[0].inbox.is_finished());
    });
}

#[test]
fn a_recycled_chunk_shows_nothing_of_its_last_use() {
    static RECYCLED: AtomicBool = AtomicBool::new(false);
    model(|| {
        let pool = pool();
        send(pool, 0, &[1, 2], true);
        let thread = loom::thread::spawn(move || send(pool, 1, &[7], true));
        let mut writer = Writer::new(pool);
        writer.round();
        writer.round();
        thread.join().unwrap();
        writer.round();
        assert_eq!(
            (&writer.streams[0].seen[..], &writer.streams[1].seen[..]),
            (&[1, 2][..], &[7][..])
        );
        RECYCLED.fetch_or(pool.available_words() == 4, Relaxed);
    });
    assert!(RECYCLED.load(Relaxed), "no interleaving made do with one chunk");
}

#[test]
fn a_full_pool_refuses_words_but_delivers_all_that_it_took() {
    static REFUSED: AtomicBool = AtomicBool::new(false);
    model(|| {
        let pool = pool();
        let thread = loom::thread::spawn(move || send(pool, 0, &[1, 2, 3, 4, 5, 6, 7], true));
        let mut writer = Writer::new(pool);
        writer.round();
        let sent = thread.join().unwrap();
        writer.round();
        assert_eq!(writer.streams[0].seen, sent);
        REFUSED.fetch_or(sent.len() < 7, Relaxed);
    });
    assert!(REFUSED.load(Relaxed));
}

#[test]
fn a_thread_and_the_writer_can_add_steps_at_once() {
    model(|| {
        let pool = growing_pool(3);
        let thread = loom::thread::spawn(move || send(pool, 0, &[1, 2, 3, 4], false));
        let mut writer = Writer::new(pool);
        writer.round();
        assert_eq!(thread.join().unwrap(), [1, 2, 3, 4]);
        writer.round();
        assert_eq!(writer.streams[0].seen, [1, 2, 3, 4]);
        assert_eq!(pool.reserved().count(), 3);
    });
}

#[test]
fn two_threads_never_get_the_same_chunk_of_a_new_step() {
    model(|| {
        let pool = growing_pool(3);
        send(pool, 0, &[1], false);
        let other = loom::thread::spawn(move || send(pool, 1, &[2], false));
        send(pool, 2, &[3], false);
        other.join().unwrap();
        let mut writer = Writer::new(pool);
        writer.round();
        assert_eq!(writer.streams.map(|stream| stream.seen), [[1], [2], [3]]);
    });
}

#[test]
fn a_thread_that_may_not_add_steps_uses_those_of_the_writer() {
    static USED: AtomicBool = AtomicBool::new(false);
    model(|| {
        let pool = growing_pool(2);
        RECORDING_THREADS_MAY_RESERVE.set(false);
        send(pool, 0, &[1], false);
        let thread = loom::thread::spawn(move || send(pool, 1, &[2], false));
        let mut writer = Writer::new(pool);
        writer.round();
        thread.join().unwrap();
        writer.round();
        assert_eq!(writer.streams[1].seen, [2]);
        let first_event = &pool.reserved().nth(1).unwrap()[2];
        USED.fetch_or(first_event.load(Relaxed) == 2, Relaxed);
    });
    assert!(USED.load(Relaxed), "no interleaving used the writer's step");
}

#[test]
fn a_refused_step_loses_no_word_that_was_taken() {
    model(|| {
        STEPS_LEFT.set(1);
        let pool = growing_pool(2);
        let thread = loom::thread::spawn(move || send(pool, 0, &[1, 2, 3], false));
        let mut writer = Writer::new(pool);
        writer.round();
        let sent = thread.join().unwrap();
        writer.round();
        assert_eq!((&writer.streams[0].seen, pool.reserved().count()), (&sent, 1));
    });
}
