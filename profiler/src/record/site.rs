//! The static behind each macro call, and its registration.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use once_cell::race::OnceRef;

use super::cut::Cut;
use super::{EnabledSite, function_name, unrecorded};
use crate::control::lazy_start;
use crate::runtime::{self, switch};
use crate::transport::SiteSwitch;
use crate::transport::registry::{SITES, SiteDescription, SiteInfo, SiteKey, mix, mix_text};

type Text = &'static str;

const FILTERED_OUT: u32 = 0;

/// The name that all further sites and run-time names get once the table is full.
const OVERFLOW_NAME: &str = "(too many names)";
const MAX_DYNAMIC_NAMES: usize = 4096;
/// Longer names are cut and marked, so that lines and tables stay bounded.
const MAX_NAME_BYTES: usize = 64 * 1024;
const MAX_DYNAMIC_NAME_BYTES: usize = 1024;

/// One macro call in the source.
#[repr(C)]
pub struct Site {
    /// [`FILTERED_OUT`] or the number from [`EnabledSite::state`], plus the edition of the filters that
    /// said so. It is 0 until the site is registered.
    state: AtomicU32,
    line: u32,
    /// Its switch, once it has been admitted. This spares a scope the way through the table.
    pub(super) switch: OnceRef<'static, SiteSwitch>,
    name: Option<Text>,
    suffix: Text,
    has_run_time_name: bool,
    is_lock: bool,
    is_field: bool,
    category: Option<Text>,
    module: Text,
    file: Text,
    function: fn() -> Text,
}

impl Site {
    pub const fn new(
        name: Option<Text>,
        category: Option<Text>,
        module: Text,
        file: Text,
        line: u32,
        function: fn() -> Text,
    ) -> Self {
        let state = AtomicU32::new(0);
        Self {
            state,
            switch: OnceRef::new(),
            line,
            name,
            suffix: "",
            has_run_time_name: false,
            is_lock: false,
            is_field: false,
            category,
            module,
            file,
            function,
        }
    }

    /// Adds to the name, which may be the function's and so not known until run time.
    pub const fn with_suffix(self, suffix: Text) -> Self {
        Self { suffix, ..self }
    }

    /// For `dynamic =`. The argument is not used: `macro_rules!` can make this call depend on the
    /// option only if the call mentions the option's expression.
    pub const fn with_run_time_name(self, _expression: Text) -> Self {
        Self { has_run_time_name: true, ..self }
    }

    /// For `perf_lock!`.
    pub const fn of_lock(self) -> Self {
        Self { is_lock: true, ..self }
    }

    /// For a field of a span.
    pub const fn of_field(self) -> Self {
        Self { is_field: true, ..self }
    }

    /// `None` if the profiler is switched off, or the filters leave this site out. The first call
    /// registers the site, and so does the first after the filters have changed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn if_enabled(&'static self) -> Option<EnabledSite> {
        if !runtime::may_be_enabled() {
            return None;
        }
        let mut state = self.state();
        if state >= switch::EDITION_STEP {
            state = self.register();
        }
        (state != FILTERED_OUT).then(|| EnabledSite::new(state))
    }

    /// What the current filters say. It is at least [`switch::EDITION_STEP`] if they have not been asked.
    #[inline(always)]
    pub(super) fn state(&self) -> u32 {
        // Acquire pairs with the store in `register`. A thread that puts the key in an event has then
        // seen the site's entry in the table, and so will the writer that reads the event.
        self.state.load(Acquire) ^ switch::edition()
    }

    #[cold]
    #[inline(never)]
    fn register(&self) -> u32 {
        let edition = switch::edition_to_remember();
        let Some(state) = unrecorded(|| self.filter_and_add()) else { return FILTERED_OUT };
        if let Some(info) = SITES.get(state as SiteKey) {
            info.admitted_in.store(edition, Relaxed);
            let _ = self.switch.set(&info.switch);
        }
        self.state.store(state | edition, Release);
        // The first registration reads the settings, which may be what switches us off.
        if runtime::may_be_enabled() { state } else { FILTERED_OUT }
    }

    /// Applies the filters and adds the site to the table. Returns its new `state`, without the edition.
    fn filter_and_add(&self) -> u32 {
        let live = lazy_start::settings().live();
        let function = function_name::readable((self.function)());
        let crate_name = self.module.split("::").next().unwrap_or_default();
        let category = self.category.unwrap_or(crate_name);
        let name = Cut::new(self.name.unwrap_or(&function), MAX_NAME_BYTES);
        let (name, paths) = (format!("{name}{}", self.suffix), [self.module, &function]);
        let is_admitted = match self.has_run_time_name {
            true => live.filter.may_admit_some_name(category, &paths),
            false => live.filter.admits(category, &paths, &name),
        };
        if !is_admitted {
            return FILTERED_OUT;
        }
        let description = SiteDescription {
            name: name.into(),
            category: Cut::new(category, MAX_DYNAMIC_NAME_BYTES).to_string().into(),
            module: self.module.into(),
            file: self.file.into(),
            line: self.line,
            function: function_name::identity((self.function)()),
            function_path: function.into(),
            is_lock: self.is_lock,
            is_field: self.is_field,
            made_by: 0,
        };
        let allows_fast_path = live.depth().of_category(&description.category).unwrap_or(0) == 0;
        let key =
            add(&description, !SITES.is_full()).or_else(|| add(&SiteDescription::overflow(), true));
        key.map_or(FILTERED_OUT, |key| EnabledSite::state(key, allows_fast_path))
    }
}

impl SiteDescription {
    /// The one entry that all sites share for which the table has no room.
    fn overflow() -> Self {
        Self { name: OVERFLOW_NAME.into(), file: "profiler".into(), ..Self::default() }
    }
}

/// The key of the site with this description. A new one is added if `may_add` is set. Sites are
/// compared by
/// their content and not their address, so that a plugin that is loaded again gets its old keys.
fn add(description: &SiteDescription, may_add: bool) -> Option<SiteKey> {
    let hash = mix(mix_text(description.function, &description.name), description.line.into());
    SITES.find_or_add(
        hash,
        |info| info.description == *description,
        || may_add.then(|| description.clone().into()),
    )
}

/// The key of `site` under a run-time name. `None` if `PROFILER_ONLY` leaves that name out.
pub(super) fn with_name(site: SiteKey, text: &str) -> Option<SiteKey> {
    static NAMES: AtomicUsize = AtomicUsize::new(0);
    let hash = |name: Cut| mix_text(site.into(), name.kept);
    let is =
        |name: Cut, it: &SiteInfo| it.description.made_by == site && name.is(&it.description.name);
    let find = |name: Cut, may_add: &dyn Fn() -> bool| {
        let make = || {
            let description = &SITES.get(site).filter(|_| may_add())?.description;
            Some(
                SiteDescription {
                    name: name.to_string().into(),
                    made_by: site,
                    ..description.clone()
                }
                .into(),
            )
        };
        SITES.find_or_add(hash(name), |it| is(name, it), make)
    };
    let name = Cut::new(text, MAX_DYNAMIC_NAME_BYTES);
    let full = || NAMES.load(Relaxed) >= MAX_DYNAMIC_NAMES;
    let has_room =
        || !SITES.is_full() && !full() && NAMES.fetch_add(1, Relaxed) < MAX_DYNAMIC_NAMES;
    let is_admitted = |it: &SiteInfo| it.admitted_in.load(Relaxed) == switch::edition();
    SITES.find(hash(name), |it| is(name, it) && is_admitted(it)).or_else(|| {
        unrecorded(|| {
            // Names that are left out take no room in the table, so they are judged at each call.
            let SiteDescription { category, module, function_path, .. } =
                &SITES.get(site)?.description;
            let (edition, live) = (switch::edition_to_remember(), lazy_start::settings().live());
            if !live.filter.admits(category, &[module, function_path], text) {
                return None;
            }
            let overflow = Cut::new(OVERFLOW_NAME, MAX_DYNAMIC_NAME_BYTES);
            let own = find(name, &has_room);
            own.and_then(|key| SITES.get(key)).inspect(|it| it.admitted_in.store(edition, Relaxed));
            let own = own.or_else(|| find(overflow, &|| !SITES.is_full()));
            own.or_else(|| add(&SiteDescription::overflow(), true))
        })?
    })
}
