//! More suspended futures than the replay has room for.

use super::{ABANDONED, MAX_FUTURES, Program, collect_into, measuring_thread};
use crate::Kind;
use crate::events::Ending;

const ROOM: u64 = MAX_FUTURES as u64;

fn suspend(program: &mut Program, futures: impl Iterator<Item = u64>) {
    futures.for_each(|future| program.poll(0, future, 0).end_after(10, Ending::PLAIN).read());
}

fn complete(program: &mut Program, futures: impl Iterator<Item = u64>) {
    for future in futures {
        program.stream.give_up_waiting();
        program.poll(0, future, 1).end_after(10, Ending::LAST_POLL).read();
    }
}

/// Ends the run, and counts its calls, its lost futures and its unfinished ones.
fn outcome(mut program: Program) -> [u64; 3] {
    program.flush();
    let Program { replay, now_ns, frames, .. } = &mut program;
    replay.finish(measuring_thread(), *now_ns, &mut collect_into(frames));
    let nodes = program.nodes();
    let count = |kind| nodes.iter().filter(|node| node.kind == kind).count() as u64;
    let lost = program.replay.take_loss().scopes + ABANDONED.take();
    [count(Kind::Call), lost, count(Kind::Unfinished)]
}

#[test]
fn an_abandoned_future_is_not_unfinished_when_an_older_one_was_removed_in_its_place() {
    let mut program = Program::new(0);
    suspend(&mut program, 1..=ROOM);
    ABANDONED.set(1);
    suspend(&mut program, [ROOM + 1].into_iter());
    complete(&mut program, (1..ROOM).chain([ROOM + 1]));
    assert_eq!(outcome(program), [ROOM - 1, 2, 0]);
}

#[test]
fn an_abandoned_future_that_had_no_room_removes_no_other() {
    let mut program = Program::new(0);
    suspend(&mut program, 1..=ROOM + 1);
    ABANDONED.set(1);
    assert_eq!(outcome(program), [0, 1, ROOM]);
}

#[test]
fn futures_that_had_no_room_and_never_end_are_lost() {
    let mut program = Program::new(0);
    suspend(&mut program, 1..=ROOM + 3);
    assert_eq!(outcome(program), [0, 3, ROOM]);
}
