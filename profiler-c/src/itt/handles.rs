//! Domains, strings and counters.
//!
//! A library may have made some by itself before it loaded us. So we go by a handle's
//! names, and look those up in one table for the whole process. That takes no lock, which a fork
//! could leave locked.

use std::cell::UnsafeCell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use once_cell::race::OnceBox;
use profiler::__private::{Place, uncounted};

/// ITT never gives a handle back, so a program that keeps making names must be stopped somewhere.
const MAX_BYTES: usize = 16 << 20;

/// `__itt_domain`.
#[repr(C)]
pub(super) struct Domain {
    pub(super) flags: c_int,
    pub(super) name: *const c_char,
    _wide_name: *const c_void,
    _reserved: c_int,
    /// ITT leaves this field to the collector, and makes it null.
    entry: AtomicPtr<Entry>,
    pub(super) next: *mut Domain,
}

/// The start of `__itt_counter_info`. An `__itt_string_handle` begins with its name too.
#[repr(C)]
pub(super) struct Named {
    pub(super) name: *const c_char,
    _wide_name: *const c_void,
    pub(super) domain: *const c_char,
    _wide_domain: *const c_void,
    /// An `__itt_metadata_type`.
    pub(super) kind: c_int,
}

/// What we keep for a name. It serves as a handle of any kind.
pub(super) struct Entry {
    /// The program may write its flags.
    as_domain: UnsafeCell<Domain>,
    pub(super) named: Named,
    /// Where a domain's tasks and counters are recorded.
    pub(super) place: Place,
    /// A counter's value, if it is an integer.
    pub(super) total: AtomicU64,
    key: (CString, CString, c_int),
    next: OnceBox<Entry>,
}

// SAFETY: the pointers are to the texts of `key`, which never change. Of `as_domain` we change
// only an atomic.
unsafe impl Send for Entry {}
// SAFETY: as above.
unsafe impl Sync for Entry {}

impl Entry {
    fn new(key: (CString, CString, c_int)) -> Self {
        let (name, domain, kind) = (key.0.as_ptr(), key.1.as_ptr(), key.2);
        let as_domain = Domain {
            flags: 1,
            name,
            _wide_name: null(),
            _reserved: 0,
            entry: AtomicPtr::default(),
            next: null_mut(),
        };
        Self {
            as_domain: as_domain.into(),
            named: Named { name, _wide_name: null(), domain, _wide_domain: null(), kind },
            place: Place::of_category(name),
            total: AtomicU64::new(0),
            key,
            next: OnceBox::new(),
        }
    }

    /// # Safety
    ///
    /// The domain must be null or valid.
    pub(super) unsafe fn of_domain(domain: *const Domain) -> &'static Self {
        // SAFETY: the caller's promise. The field is null, or points to an entry, which is never freed.
        unsafe {
            let known = (!domain.is_null()).then(|| &(*domain).entry);
            known.and_then(|it| it.load(Acquire).as_ref()).unwrap_or_else(|| {
                let entry = Self::of_name(name_of(domain));
                known.inspect(|it| it.store(std::ptr::from_ref(entry).cast_mut(), Release));
                entry
            })
        }
    }

    /// The entry of a domain or a string.
    ///
    /// # Safety
    ///
    /// The name must be null or a C string.
    pub(super) unsafe fn of_name(name: *const c_char) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { Self::of(name, null(), 0) }
    }

    /// # Safety
    ///
    /// Both names must be null or C strings.
    pub(super) unsafe fn of(
        name: *const c_char,
        domain: *const c_char,
        kind: c_int,
    ) -> &'static Self {
        static TABLE: [OnceBox<Entry>; 4096] = [const { OnceBox::new() }; 4096];
        static OVERFLOW: OnceBox<Entry> = OnceBox::new();
        static BYTES: AtomicUsize = AtomicUsize::new(0);
        let [name, domain] =
            [name, domain].map(|it| if it.is_null() { c"ITT".as_ptr() } else { it });
        // SAFETY: the caller's promise.
        let (name, domain) = unsafe { (CStr::from_ptr(name), CStr::from_ptr(domain)) };
        let make =
            |name: &CStr| uncounted(|| Box::new(Self::new((name.into(), domain.into(), kind))));
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(name.to_bytes());
        let mut link = &TABLE[hash as usize % TABLE.len()];
        loop {
            if link.get().is_none() && BYTES.load(Relaxed) > MAX_BYTES {
                return OVERFLOW.get_or_init(|| make(c"(too many names)"));
            }
            let entry = link.get_or_init(|| {
                BYTES.fetch_add(
                    size_of::<Self>() + name.count_bytes() + domain.count_bytes(),
                    Relaxed,
                );
                make(name)
            });
            if (&*entry.key.0, &*entry.key.1, entry.key.2) == (name, domain, kind) {
                return entry;
            }
            link = &entry.next;
        }
    }
}

/// # Safety
///
/// The domain must be null or valid.
pub(super) unsafe fn name_of(domain: *const Domain) -> *const c_char {
    // SAFETY: the caller's promise.
    if domain.is_null() { null() } else { unsafe { (*domain).name } }
}

pub(super) unsafe extern "C" fn create_domain(name: *const c_char) -> *mut Domain {
    // SAFETY: ITT's rules.
    unsafe { Entry::of_name(name) }.as_domain.get()
}

pub(super) unsafe extern "C" fn create_string(name: *const c_char) -> Option<&'static Named> {
    // SAFETY: ITT's rules.
    (!name.is_null()).then(|| &unsafe { Entry::of_name(name) }.named)
}
