//! Calls that were counted but not timed.

use super::{MS, Program};
use crate::events::Ending;
use crate::{Statistics, Totals};

/// The count, the untimed calls, the total and the self time.
fn figures(totals: &Totals) -> [u64; 4] {
    [totals.times.calls(), totals.times.untimed(), totals.total_ns, totals.self_ns]
}

impl Program {
    /// Adds untimed calls of `b`, and returns its figures, on which the log and the statistics agree.
    fn with_untimed(&mut self, count: u64, during_ns: u64) -> [u64; 4] {
        self.read();
        self.now_ns += during_ns;
        let times = self.now_ns - during_ns..self.now_ns;
        self.stream.add_untimed(&[(2, count)], times, during_ns, &mut self.replay);
        self.flush();
        let (catalog, mut statistics) = (&self.replay.sites.catalog, Statistics::default());
        self.frames.iter().for_each(|frame| statistics.add(frame, catalog));
        let logged = figures(statistics.get(catalog.find_name("b").unwrap()).unwrap());
        assert_eq!(logged, figures(&self.replay.statistics().find(|it| it.0 == "b").unwrap().1));
        logged
    }

    /// Calls of `b` that take `ns`, a quarter of which is in a child.
    fn timed(&mut self, ns: u64) {
        for _ in 0..20 {
            self.begin(1)
                .begin(2)
                .end_after(ns / 4, Ending::PLAIN)
                .end_after(ns / 4 * 3, Ending::PLAIN);
        }
        self.read();
        self.replay.renew_estimates();
    }
}

#[test]
fn estimates_follow_the_latest_calls_and_not_an_old_stall() {
    for keep in ["all", "slow"] {
        let mut program = Program::keeping(keep, 0);
        program.begin(0);
        [100 * MS, 100].into_iter().for_each(|ns| program.timed(ns));
        let timed_ns = 20 * (100 * MS + 100);
        let expected = [1040, 1000, timed_ns + 100_000, (timed_ns + 100_000) / 4 * 3];
        assert_eq!(program.with_untimed(1000, MS), expected);
    }
}

#[test]
fn estimates_never_exceed_the_time_that_there_was() {
    let mut program = Program::new(0);
    program.timed(100);
    assert_eq!(program.with_untimed(1_000_000, MS), [1_000_020, 1_000_000, MS + 2000, MS + 1500]);
}

#[test]
fn a_name_that_was_never_timed_has_only_a_count() {
    assert_eq!(Program::new(0).with_untimed(7, MS), [7, 7, 0, 0]);
}
