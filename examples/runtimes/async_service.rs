//! A spelling service on tokio. Each request asks two shards at once and has a deadline.
//!
//! ```sh
//! cargo run --release --features profiler --example async_service
//! perfinfo summary
//! ```
//!
//! A request is one call, whichever threads poll it. It is busy for microseconds, while its wall
//! time includes waiting for the shards. One that misses its deadline is marked as cancelled.

use std::time::Duration;

use profiler::{perf, perf_future, perf_value};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

const WORDS: u64 = 8000;
const CLIENTS: u64 = 8;
const REQUESTS_PER_CLIENT: u64 = 50;
const DEADLINE: Duration = Duration::from_millis(50);

/// A word of the dictionary, after its distance from the query.
type Match = (usize, String);

#[derive(Clone)]
struct Shard(mpsc::Sender<(String, oneshot::Sender<Option<Match>>)>);

#[perf(category = "shard")]
impl Shard {
    #[perf(skip)]
    fn spawn(words: Vec<String>) -> Self {
        let (sender, mut queries) = mpsc::channel(4);
        let shard = Self(sender);
        tokio::task::spawn_blocking(move || {
            while let Some((query, reply)) = queries.blocking_recv() {
                // The request may have given up by now.
                let _ = reply.send(Self::search(&words, &query));
            }
        });
        shard
    }

    fn search(words: &[String], query: &str) -> Option<Match> {
        let nearest = words.iter().map(|word| (edit_distance(word, query), word)).min()?;
        Some((nearest.0, nearest.1.clone()))
    }

    async fn ask(&self, query: &str) -> Option<Match> {
        let (reply, answer) = oneshot::channel();
        perf_future!("queue", self.0.send((query.into(), reply))).await.ok()?;
        answer.await.ok()?
    }
}

#[perf(name = "request")]
async fn suggest(shards: &[Shard; 2], query: &str) -> Option<String> {
    perf_value!("query length", query.len());
    let (first, second) = tokio::join!(shards[0].ask(query), shards[1].ask(query));
    Some(first?.min(second?).1)
}

/// Misspells words, and returns how many came back corrected in time.
async fn client(shards: [Shard; 2], number: u64) -> u64 {
    let mut corrected = 0;
    for request in 0..REQUESTS_PER_CLIENT {
        let intended = word(number * REQUESTS_PER_CLIENT + request);
        let query = intended.replacen(char::is_alphabetic, "z", 1);
        let answer = tokio::time::timeout(DEADLINE, suggest(&shards, &query)).await;
        corrected += u64::from(answer == Ok(Some(intended)));
    }
    corrected
}

#[tokio::main]
async fn main() {
    let shards = [0, 1].map(|shard| Shard::spawn((shard..WORDS).step_by(2).map(word).collect()));
    let clients: JoinSet<_> = (0..CLIENTS).map(|number| client(shards.clone(), number)).collect();
    let corrected: u64 = clients.join_all().await.into_iter().sum();
    println!("{corrected} of {} words corrected in time", CLIENTS * REQUESTS_PER_CLIENT);
    if let Some(path) = profiler::log_path() {
        println!("log: {}", path.display());
    }
}

fn word(number: u64) -> String {
    let bits = (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..6 + number % 6).map(|place| char::from(b'a' + (bits >> (5 * place)) as u8 % 25)).collect()
}

fn edit_distance(a: &str, b: &str) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.bytes().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}
