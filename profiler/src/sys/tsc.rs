//! The time stamp counter of x86-64, and when it can be trusted.
//!
//! The writer copes with a counter that jumps or changes its rate, but not with one that differs
//! between processors. Only the operating system has compared the processors, so we follow its
//! judgement.

use std::arch::x86_64::{__cpuid, _rdtsc, CpuidResult};

pub(super) const NAME: &str = "tsc";

#[inline(always)]
pub(crate) fn counter() -> u64 {
    // SAFETY: every x86-64 processor has `rdtsc`, and it touches no memory.
    unsafe { _rdtsc() }
}

/// Lets earlier instructions finish before later ones start. Without it, the processor may read
/// its counter while an earlier load still waits for memory.
#[inline(always)]
pub(crate) fn fence() {
    // SAFETY: every x86-64 processor has `lfence`, and it changes no register or memory.
    unsafe { std::arch::asm!("lfence", options(nostack, preserves_flags)) };
}

/// The counter ticks more than once per nanosecond, which is the log's unit.
pub(super) fn resolution_ns() -> u64 {
    1
}

pub(super) fn is_trusted() -> bool {
    super::family::system_trusts_tsc(Processor::this())
}

/// What the processor, or the hypervisor in its place, says about the counter.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Processor {
    /// The counter keeps its rate at every clock speed and in every sleep state.
    pub(super) has_invariant_tsc: bool,
    /// KVM keeps the counters of all virtual processors in step. It reports that even where it
    /// hides the invariant bit in order to be able to migrate the guest.
    has_stable_kvm_clock: bool,
    is_under_hyper_v: bool,
}

#[allow(unused_unsafe, reason = "newer compilers know that it is safe")]
fn cpuid(leaf: u32) -> CpuidResult {
    // SAFETY: every x86-64 processor has `cpuid`, and it answers any leaf.
    unsafe { __cpuid(leaf) }
}

impl Processor {
    fn this() -> Self {
        const POWER_LEAF: u32 = 0x8000_0007;
        const HYPERVISOR_LEAF: u32 = 0x4000_0000;
        let has_bit = |register: u32, bit: u32| register >> bit & 1 == 1;
        let is_guest = has_bit(cpuid(1).ecx, 31);
        let CpuidResult { ebx, ecx, edx, .. } = cpuid(HYPERVISOR_LEAF);
        let hypervisor = [ebx, ecx, edx].map(u32::to_le_bytes);
        let is_under = |name: &[u8]| is_guest && hypervisor.as_flattened().starts_with(name);
        Self {
            has_invariant_tsc: cpuid(0x8000_0000).eax >= POWER_LEAF
                && has_bit(cpuid(POWER_LEAF).edx, 8),
            has_stable_kvm_clock: is_under(b"KVMKVMKVM")
                && has_bit(cpuid(HYPERVISOR_LEAF + 1).eax, 24),
            is_under_hyper_v: is_under(b"Microsoft Hv"),
        }
    }

    /// Whether Linux trusts the counter, judging by its `current` clocksource and its list of
    /// `available` ones. The kernel takes `tsc` off that list once it has seen the counter disagree
    /// or drift.
    #[cfg_attr(not(unix), allow(dead_code))]
    pub(super) fn is_trusted_by_linux(self, current: &str, available: &str) -> bool {
        let is_listed = available.split_whitespace().any(|source| source == "tsc");
        match current.trim() {
            "tsc" => true,
            "kvm-clock" => is_listed && (self.has_invariant_tsc || self.has_stable_kvm_clock),
            // This clocksource is the counter, with one scale and offset for all processors. Linux
            // still takes `tsc` off the list under Hyper-V, because a migration can change its
            // rate.
            "hyperv_clocksource_tsc_page" => is_listed || self.is_under_hyper_v,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Processor;

    #[test]
    fn the_counter_is_used_only_where_linux_has_found_it_to_agree() {
        let plain = Processor::default();
        let invariant = Processor { has_invariant_tsc: true, ..plain };
        let kvm = Processor { has_stable_kvm_clock: true, ..plain };
        let hyper_v = Processor { is_under_hyper_v: true, ..plain };
        for (processor, current, available, trusted) in [
            (plain, "tsc\n", "tsc hpet \n", true),
            (invariant, "hpet\n", "hpet acpi_pm \n", false),
            (invariant, "hpet\n", "tsc hpet \n", false),
            (invariant, "", "", false),
            (kvm, "kvm-clock\n", "kvm-clock tsc acpi_pm \n", true),
            (invariant, "kvm-clock\n", "kvm-clock tsc \n", true),
            (plain, "kvm-clock\n", "kvm-clock tsc \n", false),
            (kvm, "kvm-clock\n", "kvm-clock tsc-early acpi_pm \n", false),
            (hyper_v, "hyperv_clocksource_tsc_page\n", "hyperv_clocksource_tsc_page \n", true),
            (hyper_v, "hyperv_clocksource_msr\n", "hyperv_clocksource_msr \n", false),
            (invariant, "xen\n", "xen tsc \n", false),
        ] {
            let verdict = processor.is_trusted_by_linux(current, available);
            assert_eq!(verdict, trusted, "{current:?} of {available:?} on {processor:?}");
        }
    }
}
