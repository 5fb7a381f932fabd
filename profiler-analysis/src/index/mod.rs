//! Analyses of frames that several commands or pictures share.

pub mod ancestors;
pub mod call_key;
pub mod call_paths;
pub mod call_tree;
pub mod measure;
pub mod path_table;
