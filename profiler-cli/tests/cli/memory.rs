use std::fmt::Write;

use crate::support::piped;

fn log_of_names(count: u32, depth: u32) -> String {
    (0..count).fold(String::new(), |mut text, n| {
        writeln!(text, "I1030 16:22:31.753248 7 frame.cc:53] {depth},name{n},1,{n},{}", n + 1)
            .unwrap();
        text
    })
}

#[test]
fn an_input_beyond_the_limit_on_memory_is_refused_with_the_way_out() {
    // With depth 2, no frame ever ends.
    for text in [log_of_names(10_000, 1), log_of_names(10_000, 2)] {
        for command in ["summary", "tree", "cost"] {
            piped(&[command, "--max-memory=1M"], &text)
                .assert_refused("limit of 1 MiB of memory; raise");
        }
        assert!(piped(&["summary", "--max-memory=1G"], &text).text().contains("name9999"));
    }
    piped(&["summary", "--max-memory=100"], "").assert_refused("such as 500M");
}
