//! Analyses of frames that several commands or pictures share.

pub(crate) mod ancestors;
pub(crate) mod call_key;
pub(crate) mod call_paths;
pub(crate) mod call_tree;
pub(crate) mod condition;
pub(crate) mod flow;
pub(crate) mod measure;
mod path_table;
pub(crate) mod slow_call;
