//! `PROFILER_MAX_CHILDREN`: how many children of one parent are written each second.

const WINDOW_NS: u64 = 1_000_000_000;

/// How many more children one parent may write in the current second.
#[derive(Clone, Copy, Default)]
pub(super) struct Quota {
    /// When the current second ends; 0 before the first child.
    pub(super) until_ns: u64,
    pub(super) left: u32,
}

impl Quota {
    /// Uses up one child of the quota. False if none is left.
    #[inline(always)]
    pub(super) fn take(&mut self, limit: u32, now_ns: u64) -> bool {
        if now_ns >= self.until_ns {
            *self = Self { until_ns: now_ns.saturating_add(WINDOW_NS), left: limit };
        }
        if self.left == 0 {
            return false;
        }
        self.left -= 1;
        true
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
