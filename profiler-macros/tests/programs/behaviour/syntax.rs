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
