//! Settings, start, control and exit: the wiring between the other modules.

mod control;
mod environment;
mod filter;
mod gate;
mod life;
mod settings;
mod switch;

pub(crate) use control::{flush, init, log_path, reset, set_collecting, snapshot};
pub(crate) use gate::without_forks;
pub(crate) use life::{Recorder, recorder};
pub(crate) use settings::{Settings, settings, syncs};
pub(crate) use switch::{is_enabled, may_be_enabled, set_enabled};
