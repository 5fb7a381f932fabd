//! `PROFILER_MAX_CHILDREN`: how many children of one parent are written each second.

const WINDOW_NS: u64 = 1_000_000_000;

/// Children written in the current second of one parent.
#[derive(Clone, Copy, Default)]
pub(super) struct Quota {
    since_ns: u64,
    used: u32,
}

impl Quota {
    /// Whether one more may be written.
    #[inline(always)]
    pub(super) fn admit(&mut self, limit: u32, now_ns: u64) -> bool {
        if self.used == 0 || now_ns - self.since_ns >= WINDOW_NS {
            *self = Self { since_ns: now_ns, used: 0 };
        }
        let admitted = self.used < limit;
        self.used += u32::from(admitted);
        admitted
    }
}

/// One parent's quotas for the categories that have a limit of their own.
#[derive(Default)]
pub(super) struct CategoryQuotas(Vec<(u16, Quota)>);

impl CategoryQuotas {
    #[inline(never)]
    pub(super) fn of(&mut self, category: u16) -> &mut Quota {
        let position = self.0.iter().position(|quota| quota.0 == category).unwrap_or_else(|| {
            self.0.push((category, Quota::default()));
            self.0.len() - 1
        });
        &mut self.0[position].1
    }
}
