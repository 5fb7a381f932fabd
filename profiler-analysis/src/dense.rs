//! Tables that are indexed by ids which count up from zero.

/// The entry at `index`, made if the table is too short.
#[inline]
pub fn slot<T: Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if table.len() <= index {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
