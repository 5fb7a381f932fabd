//! Compares any number of chosen calls with typical ones, in passes that they all share.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use profiler_log::{Kind, NameId, Node, Thread, Usage};

use super::comparison::Comparison;
use super::finding::{Cause, Finding};
use super::gather::{Limits, gather};
use super::holder::check_holders;
use super::ranking::{Call, Ranking};
use super::reason::Reason;
use super::stall_site::find_sites;
use super::subtree::Subtree;
use super::victims::Victims;
use crate::Result;
use crate::index::Index;
use crate::index::call::Position;
use crate::index::measure::ROUGH_BELOW_NS;
use crate::input::Input;

/// A call that is to be explained.
#[derive(Clone, Debug)]
pub(crate) struct Suspect {
    /// The name that it goes by: its own, or that of its Apollo frame.
    pub(crate) name: NameId,
    pub(crate) call: Call,
    /// `None` if no written call is near the median.
    pub(crate) typical: Option<Call>,
    /// The median and the maximum of the calls that it is compared with.
    pub(crate) median_ns: u64,
    pub(crate) longest_ns: u64,
    /// Set if `call` is a long poll, and no whole call.
    pub(crate) victims: Option<Vec<Victims>>,
}

impl Suspect {
    /// A `call` that is compared with `all` of its name. `None` if none of those was written.
    pub(super) fn among(name: NameId, call: &Call, all: &Ranking) -> Option<Self> {
        let (call, typical) = (call.clone(), Some(all.typical()?.clone()));
        let (median_ns, longest_ns) = (all.times.percentile(50.0), all.times.max());
        Some(Self { name, call, typical, median_ns, longest_ns, victims: None })
    }

    /// Whether even the worst call is like the typical one, and long enough to have thread states.
    fn is_always_slow(&self) -> bool {
        let extra_ns = self.longest_ns.saturating_sub(self.median_ns);
        self.median_ns >= ROUGH_BELOW_NS
            && extra_ns <= Usage::STATE_ERROR_NS.max(self.median_ns / 20)
    }
}

/// A call that has been compared with a typical one.
#[derive(Debug)]
pub struct SlowCall {
    pub name: NameId,
    pub median_ns: u64,
    pub tree: Subtree,
    /// Unless it [was found](Subtree::is_found), it only stands for the median.
    pub typical: Rc<Subtree>,
    /// `None` if it was no slower than the typical call.
    pub cause: Option<Cause>,
    /// Set if it is a long poll, and no whole call. All of its time is then extra.
    pub victims: Option<Vec<Victims>>,
}

impl SlowCall {
    pub fn comparison(&self) -> Comparison<'_> {
        Comparison::new(&self.tree, &self.typical)
    }

    /// The main finding first. Empty if there is no cause.
    pub fn findings(&self) -> &[Finding] {
        self.cause.as_ref().map_or(&[], |cause| &cause.findings)
    }
}

/// Explains each of `suspects`. If memory runs short, the last ones stay incomplete.
pub(crate) fn explain(
    input: &Input,
    index: &Index,
    suspects: &[Suspect],
    limits: Limits,
) -> Result<Vec<SlowCall>> {
    let subtree = |call: &Call| Subtree::new(call.clone(), &index.run.catalog, &index.workers);
    // Each typical call stands once, just before the first call that needs it.
    let (mut trees, mut seen) = (Vec::new(), HashSet::default());
    for Suspect { call, typical, .. } in suspects {
        trees.extend(
            typical.iter().filter(|it| seen.insert(it.position)).chain([call]).map(subtree),
        );
    }
    if !trees.is_empty() {
        gather(input, index, &mut trees, limits)?;
    }

    let (mut trees, mut typicals) = (trees.into_iter(), HashMap::default());
    let mut next = || trees.next().expect("they are taken as they were added");
    let mut calls = Vec::from_iter(suspects.iter().map(|suspect| {
        let typical = match &suspect.typical {
            Some(typical) => {
                typicals.entry(typical.position).or_insert_with(|| Rc::new(next())).clone()
            }
            None => {
                let node = Node::new(Kind::Call, suspect.call.node.site, 1, 0, suspect.median_ns);
                let mut tree = subtree(&Call::new(Position::default(), &Thread::default(), &node));
                tree.begin_pass();
                Rc::new(tree)
            }
        };
        let (name, median_ns, tree) = (suspect.name, suspect.median_ns, next());
        let comparison = Comparison::new(&tree, &typical);
        let mut cause = Cause::of(&comparison);
        if suspect.is_always_slow()
            && let Some(mut usual) = Cause::of_usual(&tree, &comparison)
        {
            let extra = cause.into_iter().flat_map(|cause| cause.findings);
            usual.findings.extend(extra.filter(|it| it.reason() != Some(Reason::TooSmall)).take(1));
            cause = Some(usual);
        }
        SlowCall { name, median_ns, tree, typical, cause, victims: suspect.victims.clone() }
    }));
    let findings =
        calls.iter_mut().flat_map(|call| &mut call.cause).flat_map(|it| &mut it.findings);
    check_holders(input, findings.filter_map(|it| it.contention.as_mut()?.longest.as_mut()))?;
    let findings = calls.iter_mut().flat_map(|SlowCall { tree, cause, .. }| {
        cause.iter_mut().flat_map(|it| &mut it.findings).map(|finding| (&tree.call, finding))
    });
    find_sites(input, &index.run, findings.collect())?;
    for SlowCall { tree, cause, .. } in &mut calls {
        let stolen_ns = index.run.stolen_in(tree.call.node.start_ns..=tree.call.node.end_ns);
        cause
            .iter_mut()
            .flat_map(|it| &mut it.findings)
            .for_each(|it| it.weigh_stolen_time(stolen_ns));
    }
    Ok(calls)
}
