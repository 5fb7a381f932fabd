//! A block that a coroutine suspends is right, or marked.

use profiler_tests::Scenario;

use crate::support::{SHARED, compile, outline};

#[track_caller]
fn check(scenario: &str, expected: &str) {
    for compiler in ["g++ -O0", "g++ -O2", "clang++ -O2"] {
        let command = format!("{compiler} -std=c++20 -Wall -Wextra -Werror");
        let Some(program) = compile(&command, "coroutines.cpp", SHARED) else { continue };
        let log = Scenario::new(program).arg(scenario).run().succeeded_quietly().log();
        assert_eq!(outline(&log), expected, "{compiler}");
    }
}

#[test]
fn a_block_is_whole_if_nothing_else_ran_meanwhile() {
    check("alone", "work(before after)");
}

#[test]
fn a_block_takes_in_no_scopes_of_another_coroutine() {
    check("interleaved", &["work!(before) work!(before) after after"; 2].join(" "));
}

#[test]
fn a_block_that_goes_on_elsewhere_is_marked_and_ends_nothing_there() {
    check("moved", "after | after | work!(before) work!(before) later");
    check("moved_into_a_scope", "other(inside) | work?");
    check("ended_elsewhere_and_back", "work!");
}

#[test]
fn a_block_ends_with_the_schedulers_scope_around_it() {
    check("scheduled", "turn(work!(before)) turn(after)");
}

#[test]
fn a_block_in_a_cpp20_coroutine_is_marked_if_anything_else_ran() {
    check("stackless", "wait wait! wait! between wait! later");
}
