//! What the encoder writes, the reader gives back.

use profiler_log::{
    Catalog, Datum, Fold, Format, Frame, FutureCall, Header, Holder, Kind, Link, Measures, Node,
    Number, PathId, Site, SiteId, Thread, Usage, Value, ValueSummary,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use profiler_log::read::Reader;

use crate::compact::file_of;
use crate::{read_with, spelled_out};

fn text() -> impl Strategy<Value = String> {
    prop_oneof!["[a-c]", "([ ,%@;:=\\[\\]\n\r1点-]|Frame :|%2C){0,6}", any::<String>()]
}

fn datum() -> impl Strategy<Value = Datum> {
    let texts = prop_oneof![text(), "[0-9]{1,3}|true|%-|,in=1"];
    prop_oneof![number().prop_map(Datum::Number), texts.prop_map(|text| Datum::from(&*text))]
}

fn number() -> impl Strategy<Value = Number> {
    prop_oneof![
        any::<i128>().prop_map(Number::Int),
        (1u128 << 127..).prop_map(Number::Huge),
        any::<u32>().prop_map(Number::F32),
        any::<u64>().prop_map(Number::F64),
        any::<u64>().prop_map(|bits| Number::F64(bits | 0x7ff << 52)),
        any::<bool>().prop_map(Number::Bool),
    ]
}

/// The values of each summary, with their times.
fn summaries() -> impl Strategy<Value = Vec<Vec<(Datum, u64)>>> {
    let infinite = select(vec![f64::INFINITY, f64::NEG_INFINITY, f64::MAX]);
    let datum =
        prop_oneof![3 => datum(), 1 => infinite.prop_map(|it| Number::F64(it.to_bits()).into())];
    vec(vec((datum, any::<u64>()), 1..4), 0..3)
}

/// Levels to go up, kind, site, flags, and numbers for the rest.
type Plan = (u32, Kind, usize, [bool; 8], [u64; 4]);

fn plan() -> impl Strategy<Value = Plan> {
    let kinds = vec![Kind::Call, Kind::Call, Kind::Poll, Kind::Fold, Kind::Open, Kind::Unfinished];
    let size = || (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
    let flags = prop::array::uniform8(prop::bool::weighted(0.15));
    (0..3u32, select(kinds), 0..100usize, flags, [size(), size(), size(), size()])
}

fn node(plan: Plan, depth: u32, site: SiteId, catalog: &mut Catalog) -> Node {
    let (_, kind, _, [panicked, cancelled, resumed, own, id, link, future, late], [a, b, c, d]) =
        plan;
    let mut node = Node::new(kind, site, depth, a, a.saturating_add(b));
    (node.panicked, node.cancelled, node.resumed) = (panicked, cancelled, resumed);
    if late {
        (node.cut_short, node.detail_mut().waited_ns) = (true, d.max(1));
    }
    if own {
        node.self_ns = c;
    }
    if panicked {
        node.detail_mut().usage = Usage::from_numbers(&[a, b, c, d, b, a, 1, c & 3]);
        node.detail_mut().earlier_usage = own.then(|| Usage::from_numbers(&[d, 0, 1]).into());
    }
    if cancelled {
        let name = catalog.name_of(site);
        let path = if own { PathId::EMPTY } else { catalog.add_path(None, name) };
        node.detail_mut().holder = Some(Holder::new(a, catalog.name(name), path, b).into());
    }
    if id {
        node.detail_mut().id = Some(d);
    }
    if link {
        let root = catalog.add_path(None, catalog.name_of(site));
        let path = catalog.add_path(Some(root), catalog.name_of(site));
        let path = if late { PathId::EMPTY } else { path };
        node.detail_mut().link = Some(Link::new(c, path));
    }
    if kind == Kind::Fold {
        let mut fold = Fold::default();
        (fold.count, fold.total_ns, fold.wall_ns, fold.panics, fold.cancelled) = (a, b, c, d, a);
        (fold.min_ns, fold.max_ns, fold.self_min_ns, fold.self_max_ns) = (d, c, b, a);
        (fold.cut_short, fold.is_untimed) = (c, late);
        node.detail_mut().passed_over = b;
        [a, b].into_iter().for_each(|ns| fold.histogram.add(ns, d.max(1)));
        if future {
            let wall = fold.wall_times.get_or_insert_default();
            (wall.min_ns, wall.max_ns) = (b, d);
            [c, d].into_iter().for_each(|ns| wall.histogram.add(ns, a.max(1)));
        }
        node.detail_mut().fold = Some(fold);
    } else if future || kind == Kind::Poll {
        let future: &mut FutureCall = node.detail_mut().future.insert(FutureCall::default());
        future.id = a;
        if kind == Kind::Call {
            (future.polls, future.busy_ns, future.last_poll_ns) = (b, c, d);
        }
    }
    node
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 600, ..Config::default() })]
    #[test]
    fn frames_survive_the_log(
        sites in vec((text(), text(), text(), select(vec!["a.rs", "C:\\my ]dir\\b.rs", ""])), 1..6),
        thread_name in text(),
        plans in vec((0..3usize, vec(plan(), 0..12), vec((datum(), 0..20u32), 0..3), summaries()), 1..6),
        step in 1..500usize,
        format in select(Format::ALL.to_vec()),
    ) {
        let mut catalog = Catalog::default();
        let sites: Vec<SiteId> = sites.into_iter().map(|(name, category, module, file)| {
            let mut site = Site::new(catalog.add_name(&name), file, 7);
            site.is_lock = module.len() % 2 == 1;
            (site.category, site.module) = (category, module);
            catalog.add_site(site)
        }).collect();
        let mut batch = format.batch();
        let mut expected = Vec::new();
        for (thread, plans, values, summaries) in plans.into_iter().filter(|p| p.1.len() + p.2.len() + p.3.len() > 0) {
            let mut frame = Frame::default();
            frame.thread = Thread::new(thread as u64, 0, 99_999 + thread as u64, &thread_name);
            frame.thread.measures = Measures::from_bits(plans.len() as u64);
            for plan in plans {
                let depth = frame.nodes.last().map_or(1, |n| (n.depth + 1).saturating_sub(plan.0).max(2));
                frame.nodes.push(node(plan, depth, sites[plan.2 % sites.len()], &mut catalog));
            }
            frame.nodes.reverse();
            for (datum, at) in values {
                let mut value = Value::new(sites[at as usize % sites.len()], at.into(), datum.clone());
                value.node = Some(at).filter(|at| *at < frame.nodes.len() as u32);
                frame.values.push(value);
            }
            for (values, &site) in summaries.into_iter().zip(&sites) {
                let mut summary = ValueSummary::new(site);
                values.into_iter().for_each(|(datum, at)| summary.add(&Value::new(site, at, datum)));
                frame.summaries.push(summary);
            }
            batch.frame(&frame, &catalog);
            expected.push(spelled_out(&frame, &catalog));
        }
        let file = file_of(format, &Header::default(), batch.seal());
        let before = if format == Format::Compact { Reader::expect_compact } else { |_: &mut _| () };
        let log = read_with(&[&file], step, before).unwrap();
        prop_assert_eq!(log.spelled_out(), expected);
        prop_assert_eq!((log.gaps.skipped_lines, log.gaps.damaged_blocks), (0, 0));
    }

    /// Calls that nest as a program's do, which the compact format has a short form for.
    #[test]
    fn plain_calls_survive_the_compact_log(
        steps in vec((any::<bool>(), 0..300usize, any::<u64>(), 33..64u32), 0..400),
        site_count in select(vec![1, 3, 300]),
    ) {
        let (mut catalog, mut batch) = (Catalog::default(), Format::Compact.batch());
        let sites: Vec<SiteId> = (0..site_count).map(|line| {
            let site = Site::new(catalog.add_name("a"), "a.rs", line);
            catalog.add_site(site)
        }).collect();
        let (mut frame, mut open, mut expected) = (Frame::default(), Vec::new(), Vec::new());
        let mut now_ns = 1 << 40;
        for (begins, site, bits, shift) in steps {
            now_ns += bits >> shift;
            let Some((start_ns, children_ns)) = (!begins).then(|| open.pop()).flatten() else {
                open.push((now_ns, 0));
                continue;
            };
            let depth = open.len() as u32 + 1;
            let mut node = Node::new(Kind::Call, sites[site % sites.len()], depth, start_ns, now_ns);
            node.self_ns -= children_ns;
            frame.nodes.push(node);
            match open.last_mut() {
                Some(parent) => parent.1 += now_ns - start_ns,
                None => {
                    batch.frame(&frame, &catalog);
                    expected.push(spelled_out(&std::mem::take(&mut frame), &catalog));
                }
            }
        }
        let file = file_of(Format::Compact, &Header::default(), batch.seal());
        prop_assert_eq!(read_with(&[&file], 4096, |_| ()).unwrap().spelled_out(), expected);
    }
}
