//! Lists the values of a scope that has no node yet.

use crate::Value;

/// A linked list inside a frame's `values`, which thus stay in the order in which they were
/// recorded. It holds the index of its last value. Until [`Self::assign`], the `node` field of each
/// value holds the index of the one before it.
#[derive(Debug, Default)]
pub(super) struct ValueList(Option<u32>);

impl ValueList {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn push(&mut self, values: &mut Vec<Value>, mut value: Value) {
        value.node = self.0.replace(values.len() as u32);
        values.push(value);
    }

    /// Moves the values to `other`.
    #[inline]
    pub(super) fn move_to(&mut self, other: &mut Self, values: &mut [Value]) {
        while let Some(index) = self.0 {
            self.0 = std::mem::replace(&mut values[index as usize].node, other.0.replace(index));
        }
    }

    /// Empties the list, and shows each of its values to `take`, last first.
    pub(super) fn drain(&mut self, values: &mut [Value], mut take: impl FnMut(&mut Value)) {
        while let Some(index) = self.0 {
            self.0 = values[index as usize].node;
            take(&mut values[index as usize]);
        }
    }

    /// Gives the values to the node at `node`.
    #[inline]
    pub(super) fn assign(&mut self, node: usize, values: &mut [Value]) {
        self.drain(values, |value| value.node = Some(node as u32));
    }
}
