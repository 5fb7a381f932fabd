//! Walks a stack by the tables in `.eh_frame`. Where those do not say how to go on, it stops.
//!
//! `gimli` reads the tables in place. `framehop` needs copies of them, and falls back on frame pointers
//! without saying so.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, RegisterRule, UnwindContext, UnwindSection, X86_64,
};
use profiler_log::Backtrace;

use super::frame_pointer::{self, ReadStack};
use super::memory::Memory;
use super::modules::Modules;

const MOST_FRAMES: usize = 128;
/// The headers do not give the tables' lengths. A read beyond their real ends only fails.
const TABLE_BYTES: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) pc: u64,
    pub(super) sp: u64,
    /// The kernel does not tell it for a blocked thread.
    pub(super) bp: Option<u64>,
}

/// How to get from one instruction to its function's caller.
struct Rule {
    function: std::ops::Range<u64>,
    /// The caller's stack pointer is this register plus this offset.
    base: (gimli::Register, i64),
    /// These two are relative to the caller's stack pointer.
    return_address: RegisterRule<usize>,
    bp: RegisterRule<usize>,
    /// How many registers the function has saved, besides the return address.
    saved: usize,
}

fn rule_at(
    address: u64,
    index: u64,
    memory: &Memory,
    room: &mut UnwindContext<usize>,
) -> Option<Rule> {
    let bases = BaseAddresses::default().set_eh_frame_hdr(index);
    let index = EhFrameHdr::from(memory.range(index, TABLE_BYTES)).parse(&bases, 8).ok()?;
    let start = index.eh_frame_ptr().direct().ok()?;
    let (tables, bases) =
        (EhFrame::from(memory.range(start, TABLE_BYTES)), bases.set_eh_frame(start));
    let entry =
        index.table()?.fde_for_address(&tables, &bases, address, EhFrame::cie_from_offset).ok()?;
    let row = entry.unwind_info_for_address(&tables, &bases, room, address).ok()?;
    let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
    Some(Rule {
        function: entry.initial_address()..entry.end_address(),
        base: (register, offset),
        return_address: row.register(X86_64::RA),
        bp: row.register(X86_64::RBP),
        saved: row.registers().count().saturating_sub(1),
    })
}

pub(super) fn unwind(
    mut registers: Registers,
    read_stack: ReadStack,
    memory: &Memory,
    modules: &mut Modules,
) -> Backtrace {
    let (mut backtrace, mut room) = (Backtrace::default(), UnwindContext::new());
    // How many frames were known before the first frame pointer had to be worked out.
    let mut certain = None;
    let mut step = |backtrace: &mut Backtrace| {
        let Registers { pc, sp, mut bp } = registers;
        // A return address can be the first byte of the next line, or of the next function.
        let address = pc.checked_sub(u64::from(!backtrace.addresses.is_empty()))?;
        let module = modules.find(address, memory)?;
        let binary = backtrace.binaries.iter().position(|it| *it == module.binary);
        let binary = binary.unwrap_or_else(|| {
            backtrace.binaries.push(module.binary.clone());
            backtrace.binaries.len() - 1
        });
        backtrace.addresses.push((binary, address.wrapping_sub(module.bias)));
        let rule = rule_at(address, module.unwind_index?, memory, &mut room)?;
        let RegisterRule::Offset(return_at) = rule.return_address else {
            backtrace.is_whole = rule.return_address == RegisterRule::Undefined;
            return None;
        };
        if bp.is_none() && rule.base == (X86_64::RBP, 16) {
            certain.get_or_insert(backtrace.addresses.len());
            bp = frame_pointer::work_out(&rule.function, rule.saved, sp, read_stack, memory);
        }
        let base = match rule.base.0 {
            X86_64::RSP => sp,
            X86_64::RBP => bp?,
            _ => return None,
        };
        let caller_sp = base.checked_add_signed(rule.base.1).filter(|it| *it > sp)?;
        bp = match rule.bp {
            RegisterRule::Undefined | RegisterRule::SameValue => bp,
            // In an epilogue the tables still name a slot that has been popped.
            RegisterRule::Offset(at) if caller_sp.checked_add_signed(at)? < sp => bp,
            RegisterRule::Offset(at) => read_stack(caller_sp.checked_add_signed(at)?),
            _ => None,
        };
        let pc = read_stack(caller_sp.checked_add_signed(return_at)?)?;
        registers = Registers { pc, sp: caller_sp, bp };
        Some(())
    };
    while backtrace.addresses.len() < MOST_FRAMES && step(&mut backtrace).is_some() {}
    // What was worked out is trusted only if the walk has held up from there on.
    if !backtrace.is_whole && backtrace.addresses.len() < MOST_FRAMES {
        backtrace.addresses.truncate(certain.unwrap_or(MOST_FRAMES));
    }
    if backtrace.addresses.is_empty() {
        backtrace.obstacle = "the thread was in code that belongs to no file".to_owned();
    }
    backtrace
}
