//! Counters. Each change records the new value, under the counter's name.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;

use profiler::__private::{Datum, Text};

use super::handles::{Domain, Entry, Named, name_of};
use super::ignored::{self, Ignored};
use crate::recorder;

// The values of `__itt_metadata_type`.
const U64: c_int = 1;
const I64: c_int = 2;
const U32: c_int = 3;
const I32: c_int = 4;
const U16: c_int = 5;
const I16: c_int = 6;
const F32: c_int = 7;
const F64: c_int = 8;

type Name = *const c_char;
type Counter = Option<&'static Named>;

pub(super) unsafe extern "C" fn create_typed(name: Name, domain: Name, kind: c_int) -> Counter {
    // SAFETY: ITT's rules.
    (!name.is_null()).then(|| &unsafe { Entry::of(name, domain, kind) }.named)
}

pub(super) unsafe extern "C" fn create(name: Name, domain: Name) -> Counter {
    // SAFETY: ITT's rules.
    unsafe { create_typed(name, domain, U64) }
}

pub(super) unsafe extern "C" fn create_in_domain(
    domain: *const Domain,
    name: Name,
    kind: c_int,
) -> Counter {
    // SAFETY: ITT's rules.
    unsafe { create_typed(name, name_of(domain), kind) }
}

/// Records what `change` makes of the counter, or counts the call as ignored if that is nothing.
unsafe fn update(counter: Counter, change: impl FnOnce(&Entry) -> Option<Datum>) {
    // SAFETY: ITT's rules.
    let entry = counter.map(|it| unsafe { Entry::of(it.name, it.domain, it.kind) });
    match entry.and_then(|entry| Some((&entry.named, change(entry)?))) {
        None => ignored::count(Ignored::Other),
        Some(_) if ignored::is_too_early() => {}
        // SAFETY: an entry's texts last for ever.
        Some((Named { name, domain, .. }, datum)) => unsafe {
            (recorder().value)(&Entry::of_name(*domain).place, Text::until_nul(*name), &datum);
        },
    }
}

/// An integer counter's value from its bits. One that was made without a type is unsigned.
fn integer(kind: c_int, bits: u64) -> Option<Datum> {
    match kind {
        0 | U64 | U32 | U16 => Some(Datum::Unsigned(bits)),
        I64 | I32 | I16 => Some(Datum::Signed(bits as i64)),
        _ => None,
    }
}

pub(super) unsafe extern "C" fn set(counter: Counter, value: *const c_void) {
    // SAFETY: by ITT's rules, the value has the counter's type.
    unsafe {
        update(counter.filter(|_| !value.is_null()), |entry| {
            // The table's last entry stands for counters of any type.
            let kind = counter?.kind;
            let bits = match kind {
                0 | U64 | I64 => value.cast::<u64>().read_unaligned(),
                U32 => value.cast::<u32>().read_unaligned().into(),
                I32 => value.cast::<i32>().read_unaligned() as u64,
                U16 => value.cast::<u16>().read_unaligned().into(),
                I16 => value.cast::<i16>().read_unaligned() as u64,
                F32 => return Some(Datum::F32(value.cast::<f32>().read_unaligned())),
                F64 => return Some(Datum::F64(value.cast::<f64>().read_unaligned())),
                _ => return None,
            };
            entry.total.store(bits, Relaxed);
            integer(kind, bits)
        });
    }
}

pub(super) unsafe extern "C" fn add<const SIGN: i64>(counter: Counter, amount: u64) {
    let amount = amount.wrapping_mul(SIGN as u64);
    let add = |it: &Entry| it.total.fetch_add(amount, Relaxed).wrapping_add(amount);
    // SAFETY: ITT's rules.
    unsafe { update(counter, |entry| integer(entry.named.kind, add(entry))) }
}

pub(super) unsafe extern "C" fn step<const SIGN: i64>(counter: Counter) {
    // SAFETY: ITT's rules.
    unsafe { add::<SIGN>(counter, 1) }
}

pub(super) unsafe extern "C" fn add_named<const SIGN: i64>(
    domain: *const Domain,
    name: Option<&Name>,
    amount: u64,
) {
    // SAFETY: ITT's rules.
    unsafe { add::<SIGN>(name.and_then(|name| create_in_domain(domain, *name, U64)), amount) }
}

pub(super) unsafe extern "C" fn step_named<const SIGN: i64>(
    domain: *const Domain,
    name: Option<&Name>,
) {
    // SAFETY: ITT's rules.
    unsafe { add_named::<SIGN>(domain, name, 1) }
}
