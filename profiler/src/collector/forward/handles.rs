//! The collector's handles for each site. To make a handle, the collector takes a global lock and
//! does a linear search, so each is made only once, on first use.

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use ittapi_sys as itt;
#[cfg(not(windows))]
use ittapi_sys::{
    __itt_domain_create_ptr__3_0 as DOMAIN_CREATE,
    __itt_string_handle_create_ptr__3_0 as STRING_CREATE,
};
#[cfg(windows)]
use ittapi_sys::{
    __itt_domain_createA_ptr__3_0 as DOMAIN_CREATE,
    __itt_string_handle_createA_ptr__3_0 as STRING_CREATE,
};
use once_cell::race::OnceBox;

use super::counters::Counters;
use super::exit::KeepAlive;
use super::{c_string, takes_tasks};
use crate::runtime;
use crate::transport::registry::{SITES, SiteDescription, SiteKey};

#[derive(Default)]
pub(super) struct Handles {
    category_domain: AtomicPtr<itt::__itt_domain>,
    frame_domain: AtomicPtr<itt::__itt_domain>,
    task_name: AtomicPtr<itt::__itt_string_handle>,
    pub(super) counters: Counters,
}

impl Handles {
    /// The handles of `site`. The table has a slot for every key, so it is allocated only once a
    /// collector takes tasks.
    #[inline]
    fn of(site: SiteKey) -> &'static Self {
        static TABLE: OnceBox<Vec<OnceBox<Handles>>> = OnceBox::new();
        let table =
            TABLE.get_or_init(|| Box::new((0..=SiteKey::MAX).map(|_| OnceBox::new()).collect()));
        table[usize::from(site)].get_or_init(Box::default)
    }
}

/// A site's domain, for which the collector wants events now. The collector may be called while
/// this lives.
pub(super) struct Domain {
    pub(super) raw: *mut itt::__itt_domain,
    pub(super) description: &'static SiteDescription,
    pub(super) handles: &'static Handles,
    _alive: KeepAlive,
}

impl Domain {
    /// The domain of the site's tasks and counters, which is named after its category.
    #[inline]
    pub(super) fn of_category(site: SiteKey) -> Option<Self> {
        Self::if_enabled(site, |handles, description| {
            (&handles.category_domain, &description.category)
        })
    }

    /// The domain of the site's frames, which has the site's own name.
    pub(super) fn of_frames(site: SiteKey) -> Option<Self> {
        Self::if_enabled(site, |handles, description| (&handles.frame_domain, &description.name))
    }

    #[inline]
    fn if_enabled(
        site: SiteKey,
        slot_and_name: impl for<'a> FnOnce(
            &'a Handles,
            &'a SiteDescription,
        ) -> (&'a AtomicPtr<itt::__itt_domain>, &'a str),
    ) -> Option<Self> {
        let alive = takes_tasks().then(KeepAlive::new)??;
        let (handles, description) = (Handles::of(site), &SITES.get(site)?.description);
        let (slot, name) = slot_and_name(handles, description);
        let raw = get_or_make(slot, || call!(DOMAIN_CREATE, c_string(name).as_ptr()))?;
        // SAFETY: `alive` keeps the domain from being freed. Its flags may change at any time.
        let flags = unsafe { (&raw const (*raw).flags).read_volatile() };
        (flags != 0).then_some(Self { raw, description, handles, _alive: alive })
    }

    #[inline]
    pub(super) fn task_name(&self) -> Option<*mut itt::__itt_string_handle> {
        let make = || call!(STRING_CREATE, c_string(&self.description.name).as_ptr());
        get_or_make(&self.handles.task_name, make)
    }
}

/// Returns the handle in `slot`, after making it if it is missing. Forks wait meanwhile, because a
/// child would otherwise inherit the collector's lock in the locked state.
#[inline]
pub(super) fn get_or_make<T>(
    slot: &AtomicPtr<T>,
    make: impl FnOnce() -> Option<*mut T>,
) -> Option<*mut T> {
    if slot.load(Acquire).is_null() {
        runtime::without_forks(|| {
            if slot.load(Acquire).is_null() {
                slot.store(make().unwrap_or(null_mut()), Release);
            }
        });
    }
    Some(slot.load(Acquire)).filter(|handle| !handle.is_null())
}
