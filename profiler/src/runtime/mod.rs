//! What the whole process shares: the settings, the switch and the lock that a fork waits for.

mod environment;
mod filter;
pub(crate) mod fork_lock;
pub(crate) mod live;
pub(crate) mod settings;
pub(crate) mod switch;

pub(crate) use fork_lock::without_forks;
pub(crate) use live::Live;
pub(crate) use settings::{Settings, syncs};
pub(crate) use switch::{may_be_enabled, set_enabled};
