//! `#[perf(loops)]` finds every loop and changes none.

use profiler::perf;

use crate::{RECORDING, block_on, log, pause};

/// Checks the values whose names start with `function`, in the order of the log.
#[track_caller]
fn assert_trips(function: &str, expected: &str) {
    let log = log();
    let values = log.lines().filter_map(|line| {
        let (name, count) = line.split_once(&format!(",name={function}::"))?.1.split_once(",int=")?;
        Some(format!("{name}={}", count.split(',').next()?))
    });
    assert_eq!(values.collect::<Vec<_>>().join(" "), if RECORDING { expected } else { "" }, "{log}");
}

struct Pair {
    a: u8,
}

#[perf(loops)]
fn kinds() -> Option<u8> {
    let mut sum = 0;
    'rows: for row in 0.. {
        for Pair { a } in [Pair { a: 1 }, Pair { a: 2 }] {
            if row == 1 {
                break 'rows;
            }
            sum += a;
        }
    }
    let mut stack = vec![Pair { a: 9 }, Pair { a: 1 }, Pair { a: 2 }];
    while let Some(Pair { a: 0..=5 }) = stack.pop() {
        continue;
    }
    sum += loop {
        sum += 1;
        if sum > 5 {
            break 10;
        }
    };
    #[cfg(any())]
    for _ in absent {}
    while sum > 0 {
        None?;
    }
    Some(sum)
}

#[test]
fn each_kind_is_counted_however_it_ends() {
    assert_eq!(kinds(), None);
    assert_trips("@::loops::kinds", "for#2=2 for#2=1 'rows=2 while#3=2 loop#4=3 while#6=1");
}

#[perf(loops, name = "headers")]
#[allow(unused_braces, unused_unsafe)]
fn headers(mut n: u8) {
    while { n += 1; n < 3 } {}
    for _ in unsafe { 0..2 } {}
    for _ in if n > 9 { 0..9 } else if n > 0 { 0..3 } else { 0..0 } {}
    while match n { 3 => true, _ => false } { n += 1 }
    for _ in vec! { 1, 2 } {}
    while !(n > { 5 }) && n as std::primitive::u8 > { 0 } { n += 1 }
    while Some(n) == None::<u8> {}
    for _ in 0..loop { break n } {}
    while let Pair { a: 6 } = (Pair { a: n }) { n = 0 }
}

#[test]
fn blocks_in_a_header_are_not_the_body() {
    headers(0);
    let expected = "while#1=2 for#2=2 for#3=3 while#4=1 for#5=2 while#6=2 while#7=0 \
                    loop#9=1 for#8=6 while#10=1";
    assert_trips("headers", expected);
}

#[perf(loops, name = "lookalikes")]
fn lookalikes() {
    struct Row<const N: usize>([u8; N]);
    fn generic<const N: usize>() {}
    let (mut found, mut n) = (None, 0);
    while found == None::<u8> { n += 1; found = (n == 5).then_some(1) }
    { generic::<{ loop { break 1 } }>(); }
    for _ in Row([0; 3]).0 {
        #![allow(unused_variables)]
        let unused = 0;
    }
    let _ = &raw const n;
    for _ in 0..2 {}
}

#[test]
fn generic_arguments_and_local_items_hide_no_loop() {
    lookalikes();
    assert_trips("lookalikes", "while#1=5 for#2=3 for#3=2");
}

trait Steps {
    const NAME: &'static str;

    #[perf(loops, name = Self::NAME)]
    fn steps(count: u8) {
        for _ in 0..count {}
    }
}

impl Steps for u8 { const NAME: &'static str = "short steps"; }
impl Steps for u64 { const NAME: &'static str = "long steps"; }

#[test]
fn counts_take_the_name_of_their_instance() {
    u8::steps(1);
    u64::steps(2);
    assert_trips("short steps", "for#1=1");
    assert_trips("long steps", "for#1=2");
}

#[perf(loops, name = "nested")]
async fn nested() -> usize {
    const fn constant() -> usize { loop { break 1 } }
    const CONSTANT: usize = loop { break 1 };
    static STATIC: usize = loop { break 1 };
    struct Local;
    impl Default for Local {
        fn default() -> Self { loop { break Self } }
    }
    macro_rules! own_syntax { (for $a:tt in $b:tt {}) => { 1 } }

    let Local = Local::default();
    let text: &'static str = loop { break "a" };
    let closure: Box<dyn for<'a> Fn(&'a str) -> usize + Send> = Box::new(|it| loop { break it.len() });
    for _ in 0..2 {
        pause().await;
    }
    let constants = [0; loop { break 1 }].len() + const { loop { break 1 } } + own_syntax!(for a in b {});
    constant() + CONSTANT + STATIC + constants + closure(text)
}

#[test]
fn closures_are_entered_but_items_constants_and_macros_are_not() {
    let future: std::pin::Pin<Box<dyn std::future::Future<Output = _> + Send>> = Box::pin(nested());
    assert_eq!(block_on(future), 7);
    assert_trips("nested", "loop#1=1 for#3=2 loop#2=1");
}
