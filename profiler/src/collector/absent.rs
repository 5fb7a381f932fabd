//! Stubs for builds that can have no collector: without the feature `itt`, or on a target that
//! `ittapi` does not support.

use profiler_log::Number;

use super::Parent;
use crate::transport::registry::SiteKey;

pub(crate) fn attach() -> Result<bool, String> {
    Ok(false)
}

pub(crate) fn set_collecting(_collecting: bool) {}

pub(crate) fn name_thread(_name: &str) {}

pub(crate) fn begin_task(_site: SiteKey, _ids: Option<(u64, Parent)>) -> bool {
    false
}

pub(crate) fn share_id(_id: u64) {}

pub(crate) fn end_task(_site: SiteKey, _id: Option<u64>, _is_shared: bool) {}

pub(crate) fn begin_frame(_site: SiteKey, _frame_scope: Option<&str>) -> bool {
    false
}

pub(crate) fn end_frame(_site: SiteKey) {}

pub(crate) fn set_counter(_site: SiteKey, _number: Number) {}
