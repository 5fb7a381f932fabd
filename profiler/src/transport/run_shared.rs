//! What a thread needs in order to record.

use super::Transport;
use crate::runtime::Settings;
use crate::sys::Clock;

/// Shared by all recording threads of one process. It is never freed.
pub(crate) struct RunShared {
    pub(crate) settings: &'static Settings,
    pub(crate) clock: Clock,
    /// Whether an ITT collector is attached.
    pub(crate) forwarding: bool,
    pub(crate) transport: Transport,
}
