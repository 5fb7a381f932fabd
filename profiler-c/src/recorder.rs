//! Chooses the copy of `profiler` that records: the executable's if it has one, and else our own.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use profiler::__private::{RECORDER, Recorder};

static CHOSEN: AtomicPtr<Recorder> = AtomicPtr::new((&raw const RECORDER).cast_mut());

#[inline(always)]
pub(crate) fn recorder() -> &'static Recorder {
    // SAFETY: it always points to a constant that is never unloaded before this code.
    unsafe { &*CHOSEN.load(Relaxed) }
}

/// The number in its section's name makes this run before the host's constructors.
#[used]
#[unsafe(link_section = ".init_array.00100")]
static CHOOSE: extern "C" fn() = choose;

extern "C" fn choose() {
    unsafe extern "C" fn search(file: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the C library describes a loaded file.
        unsafe {
            let segments = std::slice::from_raw_parts((*file).dlpi_phdr, (*file).dlpi_phnum.into());
            for segment in segments.iter().filter(|it| it.p_type == libc::PT_NOTE) {
                let start = (*file).dlpi_addr.wrapping_add(segment.p_vaddr) as *const u8;
                let notes = std::slice::from_raw_parts(start, segment.p_memsz as usize);
                // A Rust program that links our static library has our own note too.
                if let Some(other) = announced_in(notes).rfind(|it| !std::ptr::eq(*it, &RECORDER)) {
                    CHOSEN.store(std::ptr::from_ref(other).cast_mut(), Relaxed);
                }
            }
        }
        // The first file is the executable. Any other could be unloaded, so the search ends here.
        1
    }
    // SAFETY: `search` does not use its last argument.
    unsafe { libc::dl_iterate_phdr(Some(search), std::ptr::null_mut()) };
}

/// The recorders of a loaded segment of notes. Ours end in the distance to a pointer.
fn announced_in(notes: &'static [u8]) -> impl DoubleEndedIterator<Item = &'static Recorder> {
    const NAME: &[u8] = Recorder::NOTE_NAME.to_bytes_with_nul();
    notes.windows(4 + NAME.len() + 4).filter_map(|note| {
        let distance = note.strip_prefix(&Recorder::NOTE_TYPE.to_ne_bytes())?.strip_prefix(NAME)?;
        let offset = i32::from_ne_bytes(distance.try_into().ok()?) as isize;
        let pointer = distance.as_ptr().expose_provenance().wrapping_add_signed(offset);
        // SAFETY: the note was made by `profiler`, with a recorder of this very layout.
        Some(unsafe { *(pointer as *const &'static Recorder) })
    })
}
