//! Signatures and bodies that are hard to take apart.

use profiler::perf;

use crate::{assert_calls, block_on};

#[repr(C)]
pub(crate) struct Size<const N: usize>(u8);

#[perf(name = "hard")]
pub(crate) async fn generic<'a, F: Fn(u8) -> Vec<u8>, const N: usize>(
    make: F,
    #[cfg(any())] absent: u8,
    _: Option<Result<[u8; N], fn(u8, u8) -> u8>>,
    text: &'a ::std::primitive::str,
) -> impl Iterator<Item = u8> + use<'a, F, N>
where
    for<'b> &'b F: Sized,
    Size<{ 1 + 1 }>: Sized,
{
    #![allow(unused_variables)]
    let unused = 0;
    make(1).into_iter().chain(text.bytes())
}

#[perf(when = std::convert::identity::<Result<u8, u8>>(Ok(1)).is_ok(), name = "hard",)]
unsafe extern "C" fn foreign() -> Size<{ 1 + 1 }> {
    Size(0)
}

#[perf(name = "hard")]
#[track_caller]
fn caller_line() -> u32 {
    std::panic::Location::caller().line()
}

#[perf(name = "hard")]
fn coerces(early: bool) -> Box<dyn ToString> {
    if early {
        return Box::new("early");
    }
    Box::new(1)
}

#[perf(dynamic = format!("size {size}"))]
fn r#dyn(size: u8) {}

#[test]
fn signatures() {
    assert_calls(&[("hard", 4), ("size 3", 1)], || {
        assert_eq!(block_on(generic::<_, 0>(|n| vec![n], None, "a")).collect::<Vec<_>>(), [1, 97]);
        assert_eq!(unsafe { foreign() }.0, 0);
        assert_eq!(caller_line(), line!());
        assert_eq!(coerces(false).to_string(), "1");
        r#dyn(3);
    });
}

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
        ("@::syntax::private", 1),
        ("@::syntax::made::item", 1),
        ("@::syntax::made::with_body", 1),
        ("@::syntax::made::with_expression", 1),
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
