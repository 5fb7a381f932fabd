//! Shortens a deep stack for reading. After a stack overflow it has thousands of scopes.

use std::ops::Range;

/// The most scopes in one round of a recursion that is recognised.
const LONGEST_ROUND: usize = 32;
/// Fewer scopes than this are not worth leaving out.
const LEAST_LEFT_OUT: usize = 8;
/// A stack that is still longer than twice this shows only this many lines at each end.
const LINES_AT_AN_END: usize = 32;

/// A line of the shortened stack.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum StackLine {
    /// The scope on this level.
    Scope(usize),
    /// These levels repeat the `round` lines above, or no pattern if that is 0.
    LeftOut { levels: Range<usize>, round: usize },
}

pub(super) fn shortened<T: PartialEq>(scopes: &[T]) -> Vec<StackLine> {
    let (mut lines, mut level) = (Vec::new(), 0);
    while level < scopes.len() {
        // How many scopes after one round repeat it, in whole rounds. The innermost scope stays.
        let repeats = |round: usize| {
            let later = scopes[..scopes.len() - 1].iter().skip(level + round);
            later.zip(&scopes[level..]).take_while(|(a, b)| a == b).count() / round * round
        };
        let found = (1..=LONGEST_ROUND)
            .map(|round| (round, repeats(round)))
            .find(|it| it.1 >= LEAST_LEFT_OUT.max(2 * it.0));
        let (round, count) = found.unwrap_or((1, 0));
        lines.extend((level..level + round).map(StackLine::Scope));
        let levels = level + round..level + round + count;
        level = levels.end;
        lines.extend(found.map(|_| StackLine::LeftOut { levels, round }));
    }
    if lines.len() >= 2 * LINES_AT_AN_END + LEAST_LEFT_OUT {
        let first_level = |line: &StackLine| match line {
            StackLine::Scope(level) => *level,
            StackLine::LeftOut { levels, .. } => levels.start,
        };
        let middle = LINES_AT_AN_END..lines.len() - LINES_AT_AN_END;
        let levels = first_level(&lines[middle.start])..first_level(&lines[middle.end]);
        lines.splice(middle, [StackLine::LeftOut { levels, round: 0 }]);
    }
    lines
}
