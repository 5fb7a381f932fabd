//! Follows items from end to end, by a value that each of their stages records.
//!
//! A *stage* is a call that recorded the value, and its *id* is what it recorded. An *item*
//! consists of the stages with the same id, until that id is used again for another item. An item
//! *waits* while none of its stages runs.
//!
//! Frames are not in time order, and an item may stay open for the whole log, so the stages are
//! sorted through temporary files. Memory then depends on the number of names, not of items.

mod answer;
mod blame;
mod bounds;
mod gather;
mod item;
mod route;
mod rows;
mod stage;
mod tally;
mod walk;

pub use answer::FlowAnswer;
pub use bounds::Bounds;
pub(crate) use bounds::Latencies;
pub use item::{Item, ItemStatus};
pub use rows::{ItemRow, Label};
pub use stage::{Stage, Timing};
pub use walk::{Flow, Visit};
