//! The transport's own source, compiled against loom's atomics and run in every interleaving.

#[allow(dead_code, unreachable_pub)]
#[path = "../src/transport"]
mod transport {
    pub mod chunk;
    pub mod consumer;
    pub mod pool;
    pub mod producer;

    /// loom cannot see inside crossbeam, so a locked queue with the same guarantees stands in.
    pub mod sync {
        use std::collections::VecDeque;
        use std::sync::Arc;

        use loom::sync::Mutex;
        pub use loom::sync::atomic::{AtomicU64, AtomicUsize};

        pub struct Sender<T>(Arc<Mutex<VecDeque<T>>>, usize);
        pub struct Receiver<T>(Arc<Mutex<VecDeque<T>>>);

        pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
            let queue = Arc::new(Mutex::new(VecDeque::new()));
            (Sender(queue.clone(), capacity), Receiver(queue))
        }

        impl<T> Sender<T> {
            pub fn try_send(&self, item: T) -> Result<(), T> {
                let mut queue = self.0.lock().unwrap();
                if queue.len() == self.1 {
                    return Err(item);
                }
                queue.push_back(item);
                Ok(())
            }
        }

        impl<T> Receiver<T> {
            pub fn try_recv(&self) -> Result<T, ()> {
                self.0.lock().unwrap().pop_front().ok_or(())
            }
        }
    }
}

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use transport::consumer::{Consumer, Inbox};
use transport::pool::{Pool, Sizes};
use transport::producer::{Cursor, Producer};
use transport::sync::AtomicU64;

/// A pool with one chunk of two events in its arena.
fn pool() -> &'static Pool<()> {
    let arena = Vec::leak((0..3).map(|_| AtomicU64::new(0)).collect());
    let sizes = Sizes { small_chunk: 3, large_chunk: 4, small_share: 3, small_backlog: 3 };
    Box::leak(Box::new(Pool::new(arena, sizes)))
}

/// Sends as many of `words` as find room, and returns those.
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

struct Writer {
    consumer: Consumer<()>,
    streams: [(Inbox, Vec<u64>); 2],
}

impl Writer {
    fn new(pool: &'static Pool<()>) -> Self {
        Self { consumer: Consumer::new(pool), streams: Default::default() }
    }

    fn round(&mut self) {
        while let Some(opened) = self.consumer.receive() {
            self.streams[opened.stream as usize].0.push(opened);
        }
        for (inbox, seen) in &mut self.streams {
            inbox.look();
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
        assert!([1, 2].starts_with(&writer.streams[0].1));
        SEEN_EARLY.fetch_or(writer.streams[0].1 == [1], Relaxed);
        thread.join().unwrap();
        writer.round();
        assert_eq!(writer.streams[0].1, [1, 2]);
        assert!(!writer.streams[0].0.is_finished());
    });
    assert!(SEEN_EARLY.load(Relaxed), "no interleaving read a chunk while it was being filled");
}

#[test]
fn sealing_loses_no_word_and_ends_the_stream_last() {
    model(|| {
        let pool = pool();
        let thread = loom::thread::spawn(move || send(pool, 0, &[1, 2, 3], true));
        let mut writer = Writer::new(pool);
        writer.round();
        let (inbox, seen) = &writer.streams[0];
        assert!([1, 2, 3].starts_with(seen));
        assert!(!inbox.is_finished() || seen.len() == 3);
        thread.join().unwrap();
        writer.round();
        assert_eq!(writer.streams[0].1, [1, 2, 3]);
        assert!(writer.streams[0].0.is_finished());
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
        assert_eq!((&writer.streams[0].1[..], &writer.streams[1].1[..]), (&[1, 2][..], &[7][..]));
        RECYCLED.fetch_or(pool.available_words() == 3, Relaxed);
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
        assert_eq!(writer.streams[0].1, sent);
        REFUSED.fetch_or(sent.len() < 7, Relaxed);
    });
    assert!(REFUSED.load(Relaxed));
}
