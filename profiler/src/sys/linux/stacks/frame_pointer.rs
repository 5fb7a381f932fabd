//! Works out rbp for a blocked thread, whose other registers the kernel does not tell.
//!
//! std is built with frame pointers, so its tables refer to rbp. Only the innermost such function is
//! a problem, because it has saved its caller's rbp. A search for any return address would find
//! those of calls that are long over.

use std::ops::Range;

use super::memory::Memory;

pub(super) type ReadStack<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// `push rbp; mov rbp, rsp`
const PROLOGUE: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
const LONGEST_FUNCTION: u64 = 64 << 10;
const SEARCHED_WORDS: usize = 2048;

/// The rbp of `function`, which has saved so many registers and whose stack pointer is `sp`.
pub(super) fn work_out(
    function: &Range<u64>,
    saved: usize,
    sp: u64,
    read_stack: ReadStack,
    memory: &Memory,
) -> Option<u64> {
    let mut code =
        vec![0; function.end.checked_sub(function.start)?.min(LONGEST_FUNCTION) as usize];
    memory.read(function.start, &mut code)?;
    let call_before = |bp: u64| call_before(read_stack(bp.checked_add(8)?)?, memory);
    let from_prologue = frame_bytes(&code, saved).and_then(|bytes| sp.checked_add(bytes));
    from_prologue.filter(|bp| call_before(*bp).is_some()).or_else(|| {
        // The frame's size varies. One call of this very function is as good a sign, but not two.
        let slots = (sp..u64::MAX).step_by(8).take(SEARCHED_WORDS);
        let mut calls = slots
            .take_while(|bp| read_stack(bp.saturating_add(8)).is_some())
            .filter(|bp| bp % 16 == 0)
            // Code lies within 2 GiB of what it calls directly. Other words may point to anything.
            .filter(|bp| read_stack(bp + 8).is_some_and(|it| it.abs_diff(function.start) < 1 << 31))
            .filter(|bp| call_before(*bp) == Some(Some(function.start)));
        calls.next().filter(|_| calls.next().is_none())
    })
}

/// How far rsp is below rbp in the body of a function, if that is fixed.
fn frame_bytes(code: &[u8], saved: usize) -> Option<u64> {
    let start = code.windows(PROLOGUE.len()).position(|it| it == PROLOGUE)?;
    let (mut rest, mut bytes, mut pushes) = (&code[start + PROLOGUE.len()..], 0, 1);
    loop {
        let (length, more) = match *rest {
            // `push`
            [0x50..=0x57, ..] => (1, 8),
            [0x41, 0x50..=0x57, ..] => (2, 8),
            // `sub rsp, N`
            [0x48, 0x83, 0xec, n @ 0..0x80, ..] => (4, n.into()),
            [0x48, 0x81, 0xec, a, b, c, d, ..] => (7, u32::from_le_bytes([a, b, c, d]).into()),
            // `mov qword [rsp], 0`, which probes a large frame
            [0x48, 0xc7, 0x04, 0x24, 0, 0, 0, 0, ..] => (8, 0),
            _ => break,
        };
        (rest, bytes, pushes) = (&rest[length..], bytes + more, pushes + usize::from(length <= 2));
    }
    let moves_sp = |instruction: &[u8]| match *instruction {
        // `sub rsp, N`, `and rsp, N` and `add rsp, -128`
        [0x48, 0x81 | 0x83, 0xec | 0xe4, _] | [0x48, 0x83, 0xc4, 0x80] => true,
        // `sub rsp, REGISTER` and `mov rsp, REGISTER`
        [0x48 | 0x4c, 0x29 | 0x89, operands, _] => operands & 0xc7 == 0xc4,
        // `lea rsp, [rsp + N]`
        [0x48, 0x8d, 0x64 | 0xa4, 0x24] => true,
        _ => false,
    };
    (pushes >= saved && !rest.windows(4).any(moves_sp)).then_some(bytes)
}

/// `Some` if a call ends at `address`. It has the call's target, if the instruction tells that.
fn call_before(address: u64, memory: &Memory) -> Option<Option<u64>> {
    let code: [u8; 7] = memory.array(address.checked_sub(7)?)?;
    let [_, _, _, distance @ ..] = code;
    let relative = address.wrapping_add_signed(i32::from_le_bytes(distance).into());
    match code {
        [_, _, 0xe8, ..] => Some(Some(relative)),
        [_, 0xff, 0x15, ..] => Some(memory.word(relative)),
        // Through a register, with or without an index and a displacement.
        [.., 0xff, 0x10..=0x17 | 0xd0..=0xd7]
        | [.., 0xff, 0x14 | 0x50..=0x57, _]
        | [.., 0xff, 0x54, _, _]
        | [_, 0xff, 0x90..=0x97, ..]
        | [0xff, 0x14 | 0x94, ..] => Some(None),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frames_size_is_given_only_if_it_is_fixed() {
        let size = |body: &[u8], saved| frame_bytes(&[&PROLOGUE, body, &[0xc3; 4]].concat(), saved);
        assert_eq!(size(&[], 1), Some(0));
        // push r15; push rbx; sub rsp, 0x28
        assert_eq!(size(&[0x41, 0x57, 0x53, 0x48, 0x83, 0xec, 0x28], 3), Some(56));
        // push rbx; and rsp, -32
        assert_eq!(size(&[0x53, 0x48, 0x83, 0xe4, 0xe0], 2), None);
        // push rbx; nop; sub rsp, rax
        assert_eq!(size(&[0x53, 0x90, 0x48, 0x29, 0xc4], 2), None);
        // push r15; mov r15, rdi; push rbx
        assert_eq!(size(&[0x41, 0x57, 0x49, 0x89, 0xff, 0x53], 3), None);
    }
}
