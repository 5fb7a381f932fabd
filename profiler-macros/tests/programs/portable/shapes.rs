//! Lints that match a whole body neither come nor go.
#![allow(dead_code, clippy::expl_impl_clone_on_copy)]

use core::cmp::Ordering;

use prof::perf;

const CATEGORY: &str = "ids";

#[derive(Copy, PartialEq, Eq)]
struct Id(u8);

#[perf]
impl Clone for Id {
    fn clone(&self) -> Self {
        *self
    }
}

#[perf(category = CATEGORY)]
impl PartialOrd for Id {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Id {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

#[expect(clippy::derivable_impls)]
impl Default for Id {
    #[perf(name = "default")]
    fn default() -> Self {
        Self(0)
    }
}

#[expect(clippy::manual_find)]
#[perf(loops)]
fn first_odd() -> Option<u8> {
    for number in 0..9 {
        if number % 2 == 1 {
            return Some(number);
        }
    }
    None
}

#[clippy::msrv = "1.60"]
#[perf(when = size > 0)]
fn for_old_compilers(size: u8) {}
