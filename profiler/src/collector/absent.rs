//! The collector where there can be none: without the feature `itt`, or on a target that lacks it.

use profiler_log::Number;

use crate::transport::registry::SiteInfo;

#[derive(Default)]
pub(crate) struct Handles {}

pub(crate) fn attach() -> Result<bool, String> {
    Ok(false)
}

pub(crate) fn set_collecting(_collecting: bool) {}

pub(crate) fn name_thread(_name: &str) {}

pub(crate) fn begin_task(site: &SiteInfo, _ids: Option<(u64, u64)>) -> bool {
    let Handles {} = site.collector;
    false
}

pub(crate) fn end_task(_site: &SiteInfo, _id: Option<u64>) {}

pub(crate) fn begin_frame(_site: &SiteInfo, _frame_scope: Option<&str>) -> bool {
    false
}

pub(crate) fn end_frame(_site: &SiteInfo) {}

pub(crate) fn set_counter(_site: &SiteInfo, _number: Number) {}
