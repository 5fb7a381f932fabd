//! No input panics, and none is taken for more than it is.

use profiler_log::Statistics;
use profiler_log::read::{MAX_LINE_BYTES, Problem};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{FORMAT_1, Read, apollo, read, read_files};

fn calls(log: &Read) -> Vec<(String, u64, u64)> {
    let nodes = log.frames.iter().flat_map(|frame| &frame.nodes).filter(|node| node.calls() > 0);
    let name = |site| log.catalog.name(log.catalog.name_of(site)).to_owned();
    nodes.map(|node| (name(node.site), node.start_ns, node.end_ns)).collect()
}

#[test]
fn a_log_cut_at_any_byte_gives_the_calls_before_the_cut() {
    let frame = ["Frame : A", "2,f(a, 1),500,1000,1500", "1,g<1,2>,900,900,1800"];
    for text in [FORMAT_1, &apollo(&frame).repeat(2)] {
        let whole = calls(&read(text));
        for cut in 0..text.len() {
            let log = read(&text[..cut]);
            assert!(whole.starts_with(&calls(&log)), "{}", &text[..cut]);
            let ended_lines = &text[..text[..cut].rfind('\n').unwrap_or(0)];
            assert!(calls(&log).len() >= calls(&read(ended_lines)).len());
        }
    }
}

#[test]
fn what_is_beyond_a_limit_is_refused() {
    let long = vec![b'x'; MAX_LINE_BYTES + 1];
    assert_eq!(read_files(&[&long], 4096).unwrap_err(), Problem::LineTooLong);
    let deep = apollo(&["4294967297,a,1,0,1"]);
    assert_eq!(read_files(&[deep.as_bytes()], 9).unwrap_err(), Problem::TooDeep(4_294_967_297));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Config::default() })]
    #[test]
    fn garbled_logs_give_well_formed_frames(
        edits in prop::collection::vec(
            (0..FORMAT_1.len(), 0..40usize, "[,\n@=%;*\\]é]|[0-9]{0,3}|18446744073709551615"),
            1..12,
        ),
    ) {
        let mut text = FORMAT_1.as_bytes().to_vec();
        for (at, length, insert) in edits {
            let at = at.min(text.len());
            text.splice(at..(at + length.saturating_sub(25)).min(text.len()), insert.bytes());
        }
        if let Ok(log) = read_files(&[&text], 1000) {
            let mut statistics = Statistics::default();
            log.frames.iter().for_each(|frame| statistics.add(frame, &log.catalog));
            prop_assert_eq!(read_files(&[&text], 3).unwrap().frames, log.frames);
        }
    }
}
