//! A perf event that copies the registers and the stack of a running thread, once.
//!
//! It fires from the timer's interrupt, and only in user mode. So it sends no signal, cuts no system
//! call short, and is allowed at `perf_event_paranoid=2`.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use perf_event_open_sys::{bindings as perf, ioctls, perf_event_open};

use super::unwind::Registers;

const PAGE_BYTES: usize = 4096;
const RING_BYTES: usize = 64 << 10;
const STACK_BYTES: u32 = 60 << 10;
/// It fires after this much of the thread's CPU time, and again if that was in the kernel.
const PERIOD_NS: u64 = 200_000;
/// The kernel's numbers for rbp, rsp and rip. A sample has them in this order.
const REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;

/// The mapping of an event's ring. It keeps the event alive without a descriptor, and a forked child
/// does not inherit it.
pub(crate) struct Exposure {
    address: usize,
    bytes: usize,
}

pub(super) struct Shot {
    pub(super) at_ns: u64,
    pub(super) registers: Registers,
    /// The words from the stack pointer up.
    pub(super) stack: Vec<u64>,
}

impl Exposure {
    /// Without a thread, the event is the caller's and stays switched off.
    pub(super) fn begin(thread_id: Option<u64>) -> io::Result<Self> {
        let mut event = perf::perf_event_attr {
            type_: perf::PERF_TYPE_SOFTWARE,
            size: size_of::<perf::perf_event_attr>() as u32,
            config: perf::PERF_COUNT_SW_TASK_CLOCK.into(),
            sample_type: (perf::PERF_SAMPLE_TIME
                | perf::PERF_SAMPLE_REGS_USER
                | perf::PERF_SAMPLE_STACK_USER)
                .into(),
            sample_regs_user: REGISTERS,
            sample_stack_user: STACK_BYTES,
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        event.__bindgen_anon_1.sample_period = PERIOD_NS;
        event.set_disabled(1);
        event.set_exclude_kernel(1);
        event.set_exclude_hv(1);
        event.set_use_clockid(1);
        let (id, flags) =
            (thread_id.unwrap_or(0) as libc::pid_t, perf::PERF_FLAG_FD_CLOEXEC.into());
        // SAFETY: `event` is live and states its own size. A new descriptor is ours alone.
        let file = match unsafe { perf_event_open(&mut event, id, -1, -1, flags) } {
            ..0 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        let bytes = PAGE_BYTES + thread_id.map_or(0, |_| RING_BYTES);
        let (access, descriptor) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: the kernel chooses the address, so no other memory is affected.
        let ring =
            unsafe { libc::mmap(null_mut(), bytes, access, libc::MAP_SHARED, descriptor, 0) };
        let this = match ring {
            libc::MAP_FAILED => {
                Err(io::Error::other("its buffer exceeds the limit on locked memory"))
            }
            _ => Ok(Self { address: ring.expose_provenance(), bytes }),
        };
        if this.is_ok() && thread_id.is_some() {
            // SAFETY: this takes no pointer. It switches the event on until it has fired once.
            unsafe { ioctls::REFRESH(descriptor, 1) };
        }
        crate::sys::close(file);
        this
    }

    fn words(&self) -> &[AtomicU64] {
        let start = std::ptr::with_exposed_provenance(self.address);
        // SAFETY: the mapping is aligned, and lasts until `self` is dropped.
        unsafe { std::slice::from_raw_parts(start, self.bytes / 8) }
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.words()[std::mem::offset_of!(perf::perf_event_mmap_page, data_head) / 8].load(Acquire)
            > 0
    }

    pub(super) fn take(self) -> Option<Shot> {
        self.is_ready().then_some(())?;
        let (head, rest) = self.words()[PAGE_BYTES / 8..].split_first_chunk()?;
        let [kind, at_ns, abi, bp, sp, pc, size] = head.each_ref().map(|word| word.load(Relaxed));
        (kind as u32 == perf::PERF_RECORD_SAMPLE && abi == perf::PERF_SAMPLE_REGS_ABI_64.into())
            .then_some(())?;
        // After the room for the stack comes how much of that is filled.
        let (room, after) = rest.split_at_checked(size as usize / 8)?;
        let filled = room.get(..after.first()?.load(Relaxed) as usize / 8)?;
        let stack = filled.iter().map(|word| word.load(Relaxed)).collect();
        Some(Shot { at_ns, registers: Registers { pc, sp, bp: Some(bp) }, stack })
    }
}

impl Drop for Exposure {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows it any more.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.address), self.bytes) };
    }
}
