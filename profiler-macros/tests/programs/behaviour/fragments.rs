//! Functions and modules that `macro_rules!` has put together from fragments.

use profiler::perf;

use crate::{assert_calls, block_on, pause};

macro_rules! function {
    ($(#[$attribute:meta])* $vis:vis $name:ident($($argument:pat => $type:ty),*) $body:block) => {
        #[perf(loops)]
        $(#[$attribute])*
        $vis async fn $name($($argument: $type),*) -> u8 $body
    };
}

macro_rules! module {
    ($name:ident, $vis:vis, $abi:literal, $factor:expr, $body:block, $($item:item)*) => {
        #[perf(loops)]
        mod $name {
            $($item)*
            $vis extern $abi fn with_body() -> u8 $body
            $vis fn with_expression() -> u8 {
                loop {
                    break $factor * 2;
                }
            }
        }
    };
}

function!(#[inline] private(mut a => u8, (b, _) => (u8, u8)) { while a < b { a += 2; } a });
module!(made, pub(super), "C", 1 + 2, { 5 }, #[inline] pub fn item() {} #[perf(skip)] pub fn skipped() {});

#[test]
fn fragments_of_macro_rules() {
    let expected = [
        ("@::fragments::private", 1),
        ("@::fragments::made::item", 1),
        ("@::fragments::made::with_body", 1),
        ("@::fragments::made::with_expression", 1),
    ];
    assert_calls(&expected, || {
        assert_eq!(block_on(private(0, (3, 0))), 4);
        made::item();
        made::skipped();
        assert_eq!((made::with_body(), made::with_expression()), (5, 6));
    });
}

macro_rules! operands {
    ($name:ident, $sum:expr, $less:expr, $minus:literal, $object:ty, $from:path, $choice:pat) => {
        #[perf(loops, when = !$less)]
        mod $name {
            pub const CONSTANT: i32 = $sum * 2;

            pub struct Wrapper<const N: i32>;

            impl<const N: i32> $from for Wrapper<N> {
                fn from(_: u8) -> Self {
                    Self
                }
            }

            pub fn plain(_: &$object, _: Wrapper<$minus>) -> i32 {
                $sum * 2
            }

            pub fn with_attribute() -> i32 {
                #![allow(unused)]
                10 - $sum
            }

            pub fn with_loop() -> (i32, bool, i32, u8) {
                loop {
                    let matched = match 2 {
                        $minus..=0 => 0,
                        number @ $choice => number,
                        _ => 0,
                    };
                    break ($sum.pow(2), !$less, matched, $sum as u8);
                }
            }

            pub fn with_future() -> impl std::future::Future<Output = i32> {
                let product = -$sum;
                async move { product }
            }
        }
    };
}

operands!(operands, 1_i32 + 2, 1 < 2, -1, dyn Send + Sync, From<u8>, 1 | 2);

#[test]
fn fragments_keep_their_precedence() {
    assert_calls(&[], || {
        assert_eq!(operands::CONSTANT, 6);
        assert_eq!(operands::plain(&(), 0.into()), 6);
        assert_eq!(operands::with_attribute(), 7);
        assert_eq!(operands::with_loop(), (9, false, 2, 3));
        assert_eq!(block_on(operands::with_future()), -3);
    });
}

struct Step {
    apply: fn(i32) -> i32,
}

impl Step {
    #[allow(dead_code)]
    fn apply(&self, _: i32) -> i32 {
        panic!("the method was called, not the field")
    }
}

const STEP: Step = Step { apply: |n| -n };

macro_rules! hard_operands {
    ($field:expr, $closure:expr, $branch:expr, $literal:expr, $cast:expr, $list:ty, $size:expr, $range:pat, $($statement:stmt),*) => {
        #[perf(loops, when = $field(1) < 0)]
        mod hard_operands {
            use super::*;

            pub const CALLEE: fn() -> i32 = || $field(1);
            pub const AFTER_BRACES: i32 = if true { 1 } else { 2 } * $cast as i32 * $size;
            pub const EMPTY: $list = <$list>::new();

            pub fn inner_attribute() -> i32 {
                //! A comment is an attribute too.
                #![allow(unused)]
                $field(1)
            }

            pub fn looped() -> [i32; 6] {
                $($statement)*
                let (mut is_less, mut is_inside) = (false, false);
                for _ in 0..1 {
                    if $literal == (0..1) {
                        is_less = $cast < 3;
                    }
                    is_inside = matches!(&1, &$range);
                    if let &$range = &9 {
                        is_inside = false;
                    }
                }
                let text = stringify!($size).len() as i32;
                [$field(1), $closure(1), { $branch -4 }, is_less.into(), is_inside.into(), text]
            }

            pub async fn awaited() -> i32 {
                pause().await;
                $field(1)
            }

            pub async fn in_inner_future() -> i32 {
                #![allow(unused)]
                wait!(pause());
                $field(1)
            }
        }
    };
}

hard_operands!(
    STEP.apply,
    |n: i32| n + 1,
    if false { unreachable!() },
    std::ops::Range { start: 0, end: 1 },
    2_u8 as usize,
    Vec<u8>,
    1 + 2,
    0..=5,
    let spare: u8 = 0,
    assert_eq!(spare, 0),
    _ = spare.pow(2),
    if false {}
);

#[test]
fn no_fragment_changes_its_meaning() {
    use hard_operands::*;
    assert_eq!([CALLEE(), inner_attribute(), block_on(awaited()), block_on(in_inner_future())], [-1; 4]);
    assert_eq!((AFTER_BRACES, EMPTY.len()), (6, 0));
    assert_eq!(looped(), [-1, 2, -4, 1, 1, 5]);
}

struct Wrap<T>(T);

struct Named<T> {
    field: T,
}

macro_rules! paths_and_statements {
    ($tuple:path, $named:path, $none:path, $life:lifetime, $pair:ty, $choice:pat, $binding:pat, $sum:ident, $add:stmt, $check:stmt, $branch:stmt) => {
        #[perf(loops)]
        #[allow(unused_mut)]
        async fn paths_and_statements($tuple(first): $tuple) -> (u8, u8) {
            fn pair() -> &$life $pair {
                &(1, 2)
            }
            let mut $sum = first;
            for _ in 0..3 {
                let $named { field } = Named { field: $tuple(1).0 };
                let &$binding = &field;
                if let (number @ $choice, $none) = (pair().1, $none) {
                    $sum += number;
                }
                #[cfg(any())]
                $branch
                $check
                [$sum] = [$sum + field];
            }
            wait!(pause());
            $add
            ($sum, pair().0)
        }
    };
}

paths_and_statements!(
    Wrap<u8>,
    Named<u8>,
    Option<Vec<u8>>::None,
    'static,
    (u8, u8),
    | 1 | 2,
    mut _spare,
    sum,
    sum += 100,
    assert!(sum > 0),
    if true { sum = 0 }
);

#[test]
fn generic_paths_and_bare_statements_are_read() {
    assert_eq!(block_on(paths_and_statements(Wrap(10))), (119, 1));
    assert_eq!(crate::log().contains("@::fragments::paths_and_statements::for#1"), crate::RECORDING);
}
