//! The functions through which `profiler-c` records, with C's layout and calling convention.
//!
//! `libprofiler_c.so` has a copy of this crate, and so may the executable that loads it. For one
//! log, the library has to call the executable's copy. An executable exports no symbols, so it
//! announces its [`RECORDER`] in an ELF note instead.
//!
//! The two copies may come from different releases. Any change to a type here needs a new
//! [`Recorder::NOTE_TYPE`], and most need one in `profiler.h`.
#![allow(unsafe_code)]
#![allow(missing_docs, reason = "public only for profiler-c")]

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use once_cell::race::OnceRef;

pub use crate::record::ForeignScope;
use crate::record::{self, EnabledSite, ForeignSite, Source};
use crate::value::ValueRef;
use crate::{collector, control, sys};

/// The texts and places that these functions are given must be as their types describe.
#[repr(C)]
pub struct Recorder {
    /// The last argument of this and the next is the address of the caller's stack frame.
    pub begin: unsafe extern "C" fn(&mut ForeignScope, &Place, Text, usize),
    pub end_block: unsafe extern "C" fn(&Place, usize),
    pub end: extern "C" fn(&mut ForeignScope),
    pub value: unsafe extern "C" fn(&Place, Text, &Datum),
    pub keep: extern "C" fn(),
    pub flush: extern "C" fn() -> bool,
    pub warn: unsafe extern "C" fn(Text),
    /// False while it is too early for the program to have called `init`.
    pub has_launched: extern "C" fn() -> bool,
    /// Has one function called just before the log is completed, perhaps more than once.
    pub before_exit: extern "C" fn(extern "C" fn()),
}

impl Recorder {
    pub const NOTE_NAME: &CStr = c"profiler.rs";
    pub const NOTE_TYPE: u32 = 1;
    pub const ITT_VERSION: &CStr = collector::OUR_VERSION;
}

#[used]
pub static RECORDER: Recorder =
    Recorder { begin, end_block, end, value, keep, flush, warn, has_launched, before_exit };

// A note is read-only, so it cannot hold an address. It holds the distance to a pointer.
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
std::arch::global_asm!(
    ".pushsection .data.rel.ro.profiler, \"aw\"",
    ".balign 8",
    "2: .quad {recorder}",
    ".popsection",
    ".pushsection .note.profiler, \"a\", %note",
    ".balign 4",
    ".long 12, 4, {note_type}",
    ".asciz \"profiler.rs\"",
    ".long 2b - .",
    ".popsection",
    recorder = sym RECORDER,
    note_type = const Recorder::NOTE_TYPE,
);

/// Bytes that need not be UTF-8. `start` is null, or valid for as long as the call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    pub start: *const c_char,
    /// `usize::MAX` if a NUL ends it.
    pub length: usize,
}

impl Text {
    pub const fn until_nul(start: *const c_char) -> Self {
        Self { start, length: usize::MAX }
    }

    /// # Safety
    ///
    /// The text must be valid for `'a`.
    unsafe fn read<'a>(self) -> Cow<'a, str> {
        let bytes = match self.length {
            _ if self.start.is_null() => b"(null)",
            // SAFETY: the caller's promise.
            usize::MAX => unsafe { CStr::from_ptr(self.start) }.to_bytes(),
            // SAFETY: the caller's promise.
            length => unsafe { std::slice::from_raw_parts(self.start.cast(), length) },
        };
        let repaired = |_| record::uncounted(|| String::from_utf8_lossy(bytes));
        std::str::from_utf8(bytes).map_or_else(repaired, Cow::Borrowed)
    }

    /// # Safety
    ///
    /// The text must be valid while the result lives.
    unsafe fn as_name(self) -> impl FnOnce(EnabledSite) -> Option<EnabledSite> {
        // SAFETY: the caller's promise.
        move |site| site.named(&unsafe { self.read() })
    }
}

#[repr(C)]
pub enum Datum {
    Signed(i64),
    Unsigned(u64),
    F32(f32),
    F64(f64),
    Bool(bool),
    Text(Text),
}

/// The static behind a macro call in C or C++. Each of its texts is null or a C string.
#[repr(C)]
pub struct Place {
    site: OnceRef<'static, ForeignSite>,
    category: *const c_char,
    signature: *const c_char,
    file: *const c_char,
    line: u32,
    is_block: bool,
    has_constant_name: bool,
    may_be_in_coroutine: bool,
}

// C starts `site` as a null pointer.
const _: () = assert!(size_of::<OnceRef<'static, ForeignSite>>() == size_of::<usize>());

// SAFETY: the texts are only read.
unsafe impl Sync for Place {}

impl Place {
    /// A place without a source, whose calls bring their names.
    pub const fn of_category(category: *const c_char) -> Self {
        Self {
            site: OnceRef::new(),
            category,
            signature: c"".as_ptr(),
            file: category,
            line: 0,
            is_block: false,
            has_constant_name: false,
            may_be_in_coroutine: false,
        }
    }

    /// `None` if there is nothing to record.
    ///
    /// # Safety
    ///
    /// Its texts and `name` must be valid.
    #[inline(always)]
    unsafe fn site(&self, name: Text, guard: usize, frame: usize) -> Option<&'static ForeignSite> {
        #[cold]
        #[inline(never)]
        unsafe fn make(it: &Place, name: Text, guard: usize, frame: usize) -> &'static ForeignSite {
            let texts = [it.category, it.signature, it.file].map(Text::until_nul);
            // SAFETY: the caller's promise.
            let (name, [category, signature, file]) =
                unsafe { (name.read(), texts.map(|text| text.read())) };
            ForeignSite::new(&Source {
                name: it.has_constant_name.then_some(&name),
                category: (!it.category.is_null()).then_some(&category),
                signature: &signature,
                file: &file,
                line: it.line,
                is_block: it.is_block,
                guard_and_frame: it.may_be_in_coroutine.then_some((guard, frame)),
            })
        }
        if ForeignSite::is_idle() {
            return None;
        }
        self.site.get().or_else(|| {
            ForeignSite::prepare_thread();
            // SAFETY: the caller's promise.
            let make = || unsafe { make(self, name, guard, frame) };
            record::unrecorded(|| self.site.get_or_init(make))
        })
    }
}

/// A panic that reached C would abort the host.
#[inline(always)]
fn without_panic<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

unsafe extern "C" fn begin(guard: &mut ForeignScope, place: &Place, name: Text, frame: usize) {
    /// This is apart so that the usual case has few registers to save.
    #[inline(never)]
    unsafe extern "C" fn with_name(
        guard: &mut ForeignScope,
        place: &Place,
        name: Text,
        frame: usize,
    ) {
        let address = std::ptr::from_mut(guard).addr();
        // SAFETY: the promise of `Recorder`.
        without_panic(|| unsafe {
            place.site(name, address, frame).map(|site| site.begin(guard, frame, name.as_name()))
        });
    }
    *guard = ForeignScope::default();
    match place.site.get().filter(|site| !site.has_run_time_name) {
        Some(_) if ForeignSite::is_idle() => {}
        Some(site) => _ = without_panic(|| site.begin(guard, frame, Some)),
        // SAFETY: the promise of `Recorder`.
        None => unsafe { with_name(guard, place, name, frame) },
    }
}

unsafe extern "C" fn end_block(place: &Place, frame: usize) {
    // SAFETY: the promise of `Recorder`.
    let site = || unsafe { place.site(Text::until_nul(c"".as_ptr()), frame, frame) };
    without_panic(|| site().map(|site| site.end_block(frame)));
}

extern "C" fn end(guard: &mut ForeignScope) {
    without_panic(|| guard.end());
}

unsafe extern "C" fn value(place: &Place, name: Text, datum: &Datum) {
    // SAFETY: the promise of `Recorder`.
    without_panic(|| unsafe {
        let site = place.site(name, 0, 0)?;
        let text;
        let value = match *datum {
            Datum::Signed(number) => ValueRef::Signed(number.into()),
            Datum::Unsigned(number) => ValueRef::Unsigned(number.into()),
            Datum::F32(number) => ValueRef::F32(number),
            Datum::F64(number) => ValueRef::F64(number),
            Datum::Bool(truth) => ValueRef::Bool(truth),
            Datum::Text(bytes) => {
                text = bytes.read();
                ValueRef::Text(&text)
            }
        };
        site.value(name.as_name(), value);
        Some(())
    });
}

extern "C" fn keep() {
    without_panic(record::keep);
}

extern "C" fn flush() -> bool {
    without_panic(control::flush).is_some_and(|outcome| outcome.is_ok())
}

unsafe extern "C" fn warn(warning: Text) {
    // SAFETY: the promise of `Recorder`.
    without_panic(|| record::warn(&unsafe { warning.read() }));
}

extern "C" fn has_launched() -> bool {
    sys::has_launched()
}

extern "C" fn before_exit(last_words: extern "C" fn()) {
    let _ = sys::LAST_WORDS.set(last_words);
}
