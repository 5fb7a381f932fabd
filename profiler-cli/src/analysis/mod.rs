//! What is worked out from frames, for any command or picture that needs it.

pub(crate) mod ancestors;
pub(crate) mod call_paths;
pub(crate) mod call_tree;
mod path_table;
pub(crate) mod slow_call;
