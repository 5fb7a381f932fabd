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

/// The quotas of categories with a limit of their own, by rising depth of the parent.
#[derive(Default)]
pub(super) struct CategoryQuotas(Vec<(usize, u16, Quota)>);

impl CategoryQuotas {
    /// The quota for `category` of the innermost scope, which is at `depth`.
    #[inline(never)]
    pub(super) fn of(&mut self, depth: usize, category: u16) -> &mut Quota {
        let newer =
            self.0.iter().rev().take_while(|it| it.0 == depth).position(|it| it.1 == category);
        if newer.is_none() {
            self.0.push((depth, category, Quota::default()));
        }
        let position = self.0.len() - 1 - newer.unwrap_or(0);
        &mut self.0[position].2
    }

    /// Drops those of the scope that has ended at `depth`.
    pub(super) fn forget(&mut self, depth: usize) {
        while self.0.pop_if(|quota| quota.0 >= depth).is_some() {}
    }
}
