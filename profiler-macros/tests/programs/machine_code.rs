// A test compiles this file as it is, and again without the code that is marked for removal.

use std::future::Future;
use std::pin::Pin;

use profiler::*; // probe

#[inline(never)]
pub fn statements(text: &str, device: &dyn Fn()) -> Vec<String> {
    perf_function!(category = "io"); // probe
    perf_block!("split", when = text.len() > 3, sync = || device()); // probe
    let mut words: Vec<String> = text.split(' ').map(String::from).collect();
    perf_block_end!(); // probe
    perf_block!(dynamic = format!("{text}!"), parent = current()); // probe
    perf_value!("words", words.len()); // probe
    device();
    let guard = perf_guard!("reverse", sync = device); // probe
    words.reverse();
    drop(guard); // probe
    words
}

#[inline(never)]
pub fn iteration(numbers: &[u32]) -> u32 {
    let mut sum = 0_u32;
    for number in /*~*/perf_loop!("sum", /*~*/numbers/*~*/)/*~*/ {
        sum = sum.wrapping_add(*number);
    }
    sum
}

#[inline(never)]
pub fn locking(count: &std::sync::Mutex<u32>, shard: usize) -> usize {
    *(/*~*/perf_lock!("count", id = shard, /*~*/count.lock()/*~*/)/*~*/).unwrap() += 1;
    shard
}

#[inline(never)]
pub fn allocating(layout: std::alloc::Layout) -> *mut u8 {
    let allocator = /*~*/Allocator::new(/*~*/std::alloc::System/*~*/)/*~*/;
    unsafe { std::alloc::GlobalAlloc::alloc(&allocator, layout) }
}

pub struct Matrix(pub Vec<Vec<f32>>);

#[perf(loops)] // probe
impl Matrix {
    #[inline(never)]
    pub fn scale(&mut self, factor: f32) {
        for row in &mut self.0 {
            for cell in row {
                *cell *= factor;
            }
        }
    }

    #[inline(never)]
    pub fn first_empty(&self, skip: &dyn Fn(usize) -> bool) -> Option<usize> {
        let mut index = 0;
        loop {
            while skip(index) {
                index += 1;
            }
            if self.0.get(index)?.is_empty() {
                break Some(index);
            }
            index += 1;
        }
    }
}

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;

#[perf] // probe
async fn attributed(first: Boxed<usize>, mut text: String, (a, b): (u8, u8)) -> usize {
    text.push('!');
    first.await + text.len() + usize::from(a ^ b)
}

#[inline(never)]
pub fn asynchronous(first: Boxed<usize>, text: String, pair: (u8, u8)) -> Boxed<usize> {
    Box::pin(attributed(first, text, pair))
}

#[inline(never)]
pub fn wrapped(first: Boxed<u8>) -> Boxed<u8> {
    Box::pin(/*~*/perf_future!("wrapped", /*~*/async move { first.await / 3 }/*~*/)/*~*/)
}

#[inline(never)]
#[perf] // probe
pub fn returned(first: Boxed<u16>) -> Boxed<u16> {
    Box::pin(async move { first.await / 5 })
}
