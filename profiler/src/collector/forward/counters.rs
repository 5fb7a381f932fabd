//! Values as ITT counters.
//!
//! ITT has two sets of functions for them. Intel's reference collector has only the `v3` ones, and
//! others, such as IntelSEAPI, only the older `typed` ones. A counter must be set through the same
//! set that made it.

use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;

use ittapi_sys as itt;
#[cfg(not(windows))]
use ittapi_sys::__itt_counter_create_typed_ptr__3_0 as CREATE_TYPED;
#[cfg(windows)]
use ittapi_sys::__itt_counter_create_typedA_ptr__3_0 as CREATE_TYPED;
use profiler_log::Number;

use super::c_string;
use super::handles::{Domain, get_or_make};
use crate::transport::registry::SiteKey;

/// A site's counters, one for each type of number.
#[derive(Default)]
pub(super) struct Counters {
    integer: Counter,
    float: Counter,
}

#[derive(Default)]
struct Counter {
    #[cfg(not(any(target_os = "freebsd", target_os = "openbsd")))]
    v3: AtomicPtr<itt::___itt_counter>,
    typed: AtomicPtr<itt::___itt_counter>,
}

/// Sets the site's counter. Bools and integers that fit an `i64` go to its integer counter, and all
/// other numbers to its float counter.
pub(crate) fn set_counter(site: SiteKey, number: Number) {
    let Some(domain) = Domain::of_category(site) else { return };
    let integer = match number {
        Number::Int(value) => i64::try_from(value).ok(),
        Number::Bool(value) => Some(value.into()),
        _ => None,
    };
    let Counters { integer: integers, float: floats } = &domain.handles.counters;
    let (counter, kind, mut bits) = match integer {
        Some(value) => (integers, itt::__itt_metadata_type___itt_metadata_s64, value as u64),
        None => (floats, itt::__itt_metadata_type___itt_metadata_double, number.to_f64().to_bits()),
    };
    let value = (&raw mut bits).cast::<c_void>();
    // The bindings for these systems lack `v3`.
    #[cfg(not(any(target_os = "freebsd", target_os = "openbsd")))]
    if counter.set_v3(&domain, kind, value).is_some() {
        return;
    }
    counter.set_typed(&domain, kind, value);
}

impl Counter {
    /// Returns `None` if the collector lacks the `v3` functions.
    #[cfg(not(any(target_os = "freebsd", target_os = "openbsd")))]
    fn set_v3(
        &self,
        domain: &Domain,
        kind: itt::__itt_metadata_type,
        value: *mut c_void,
    ) -> Option<()> {
        #[cfg(not(windows))]
        use ittapi_sys::__itt_counter_create_v3_ptr__3_0 as CREATE_V3;
        #[cfg(windows)]
        use ittapi_sys::__itt_counter_createA_v3_ptr__3_0 as CREATE_V3;

        // This checks for the setter, because ITT replaces a missing `CREATE_V3` with a stub and
        // not with a null pointer.
        function!(itt::__itt_counter_set_value_v3_ptr__3_0)?;
        let make =
            || call!(CREATE_V3, domain.raw, c_string(&domain.description.name).as_ptr(), kind);
        let counter = get_or_make(&self.v3, make)?;
        call!(itt::__itt_counter_set_value_v3_ptr__3_0, counter, value)
    }

    fn set_typed(
        &self,
        domain: &Domain,
        kind: itt::__itt_metadata_type,
        value: *mut c_void,
    ) -> Option<()> {
        function!(itt::__itt_counter_set_value_ptr__3_0)?;
        let make = || {
            let (name, category) =
                (c_string(&domain.description.name), c_string(&domain.description.category));
            call!(CREATE_TYPED, name.as_ptr(), category.as_ptr(), kind)
        };
        let counter = get_or_make(&self.typed, make)?;
        call!(itt::__itt_counter_set_value_ptr__3_0, counter, value)
    }
}
