//! What the encoder writes, the reader gives back.

use profiler_log::{
    Catalog, Encoder, Fold, Frame, FutureCall, Header, Kind, Link, LocalTime, Node, Number, Site,
    SiteId, Text, Thread, Value,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::read_files;

fn text() -> impl Strategy<Value = String> {
    prop_oneof!["[a-c]", "([ ,%@;:=\\[\\]\n\r1点-]|Frame :|%2C){0,6}", any::<String>()]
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

/// Levels to go up, kind, site, flags, and numbers for the rest.
type Plan = (u32, Kind, usize, [bool; 7], [u64; 4]);

fn plan() -> impl Strategy<Value = Plan> {
    let kinds = vec![Kind::Call, Kind::Call, Kind::Poll, Kind::Fold, Kind::Open, Kind::Unfinished];
    let size = || (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
    let flags = prop::array::uniform7(prop::bool::weighted(0.15));
    (0..3u32, select(kinds), 0..100usize, flags, [size(), size(), size(), size()])
}

fn node(plan: Plan, depth: u32, site: SiteId, catalog: &mut Catalog) -> Node {
    let (_, kind, _, [panicked, cancelled, resumed, own, id, link, future], [a, b, c, d]) = plan;
    let mut node = Node::new(kind, site, depth, a, a.saturating_add(b));
    (node.panicked, node.cancelled, node.resumed) = (panicked, cancelled, resumed);
    if own {
        node.self_ns = c;
    }
    if id {
        node.detail_mut().id = Some(d);
    }
    if link {
        let root = catalog.add_path(None, catalog.name_of(site));
        let path = catalog.add_path(Some(root), catalog.name_of(site));
        node.detail_mut().link = Some(Link::new(c, path));
    }
    if kind == Kind::Fold {
        let mut fold = Fold::default();
        (fold.count, fold.total_ns, fold.wall_ns, fold.panics, fold.cancelled) = (a, b, c, d, a);
        (fold.min_ns, fold.max_ns, fold.self_min_ns, fold.self_max_ns) = (d, c, b, a);
        [a, b].into_iter().for_each(|ns| fold.histogram.add(ns, d.max(1)));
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

/// A frame with its ids spelled out, because two catalogs number things differently.
fn spelled_out(frame: &Frame, catalog: &Catalog, any_site: SiteId) -> Vec<String> {
    let site = |id| {
        let Site { name, category, module, file, line, .. } = catalog.site(id);
        (catalog.name(*name), category, module, file, line)
    };
    let nodes = frame.nodes.iter().cloned().map(|mut node| {
        let link = node.detail.as_mut().and_then(|detail| detail.link.take()).map(|link| {
            let names = catalog.path(link.path).into_iter().map(|name| catalog.name(name));
            (link.parent_id, names.collect::<Vec<_>>())
        });
        format!("{:?} {link:?} {node:?}", site(std::mem::replace(&mut node.site, any_site)))
    });
    let values =
        frame.values.iter().map(|v| format!("{:?}", (site(v.site), v.at_ns, v.number, v.node)));
    let Thread { process, id, name, .. } = &frame.thread;
    nodes.chain(values).chain([format!("{process} {id} {name}")]).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 300, ..Config::default() })]
    #[test]
    fn frames_survive_the_log(
        sites in vec((text(), text(), text(), select(vec!["a.rs", "C:\\my ]dir\\b.rs", ""])), 1..6),
        thread_name in text(),
        plans in vec((0..3usize, vec(plan(), 0..12), vec((number(), 0..20u32), 0..3)), 1..6),
        step in 1..500usize,
    ) {
        let mut catalog = Catalog::default();
        let sites: Vec<SiteId> = sites.into_iter().map(|(name, category, module, file)| {
            let mut site = Site::new(catalog.add_name(&name), file, 7);
            (site.category, site.module) = (category, module);
            catalog.add_site(site)
        }).collect();
        let (mut encoder, mut text) = (Encoder::default(), Text::default());
        let mut expected = Vec::new();
        for (thread, plans, values) in plans.into_iter().filter(|p| p.1.len() + p.2.len() > 0) {
            let mut frame = Frame::default();
            frame.thread = Thread::new(thread as u64, 0, 99_999 + thread as u64, &thread_name);
            for plan in plans {
                let depth = frame.nodes.last().map_or(1, |n| (n.depth + 1).saturating_sub(plan.0).max(2));
                frame.nodes.push(node(plan, depth, sites[plan.2 % sites.len()], &mut catalog));
            }
            frame.nodes.reverse();
            for (number, at) in values {
                let mut value = Value::new(sites[at as usize % sites.len()], at.into(), number);
                value.node = Some(at).filter(|at| *at < frame.nodes.len() as u32);
                frame.values.push(value);
            }
            encoder.frame(&mut text, &frame, &catalog);
            expected.push(spelled_out(&frame, &catalog, sites[0]));
        }
        let header = Header::default().to_text(LocalTime::from_seconds(0));
        let log = read_files(&[&[header.as_bytes(), text.as_bytes()].concat()], step).unwrap();
        let found = log.frames.iter().map(|frame| spelled_out(frame, &log.catalog, sites[0]));
        prop_assert_eq!(found.collect::<Vec<_>>(), expected);
        prop_assert_eq!(log.gaps.skipped_lines, 0);
    }
}
