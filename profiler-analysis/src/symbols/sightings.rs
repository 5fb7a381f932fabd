//! Finds the place that most of a stall's glimpses show.

use super::whereabouts::Whereabouts;

/// Glimpses are sorted into at most this many places.
const MOST_PLACES: usize = 64;

/// The glimpses of one stall, by the function and the system call that they show.
#[derive(Default)]
pub(crate) struct Sightings(Vec<SeenAt>);

struct SeenAt {
    /// The first of them, which stands for all.
    whereabouts: Whereabouts,
    ns: u64,
    count: u64,
}

/// Where most of a stall's time was seen to go.
#[derive(Clone, Debug)]
pub struct StallSite {
    pub whereabouts: Whereabouts,
    /// How many glimpses show it, and how many have a stack.
    pub(crate) counts: [u64; 2],
}

impl Sightings {
    pub(crate) fn add(&mut self, whereabouts: Whereabouts, ns: u64) {
        let key = |it: &Whereabouts| {
            (it.lead().map(|it| (it.name().to_owned(), it.file.clone())), it.blockage())
        };
        let own = key(&whereabouts);
        if let Some(known) = self.0.iter_mut().find(|it| key(&it.whereabouts) == own) {
            (known.ns, known.count) = (known.ns.saturating_add(ns), known.count + 1);
        } else if self.0.len() < MOST_PLACES {
            self.0.push(SeenAt { whereabouts, ns, count: 1 });
        }
    }

    pub(crate) fn conclude(self) -> Option<StallSite> {
        let has_stack = |it: &SeenAt| it.whereabouts.lead().is_some();
        let all = self.0.iter().filter(|it| has_stack(it)).map(|it| it.count).sum();
        let most = self.0.into_iter().max_by_key(|it| (has_stack(it), it.ns))?;
        Some(StallSite { counts: [most.count, all], whereabouts: most.whereabouts })
    }
}
