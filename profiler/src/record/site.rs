//! The static behind each macro call, and its registration.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicUsize};

use super::cut::Cut;
use super::{EnabledSite, function_name, unrecorded};
use crate::control::lazy_start;
use crate::runtime;
use crate::transport::registry::{SITES, SiteDescription, SiteInfo, SiteKey, mix, mix_text};

type Text = &'static str;

const UNREGISTERED: i32 = -1;
const FILTERED_OUT: i32 = 0;

/// The name that all further sites and run-time names get once the table is full.
const OVERFLOW_NAME: &str = "(too many names)";
const MAX_DYNAMIC_NAMES: usize = 4096;
/// Longer names are cut and marked, so that lines and tables stay bounded.
const MAX_NAME_BYTES: usize = 64 * 1024;
const MAX_DYNAMIC_NAME_BYTES: usize = 1024;

/// One macro call in the source.
pub struct Site {
    /// [`UNREGISTERED`], [`FILTERED_OUT`], or the positive number from [`EnabledSite::state`].
    state: AtomicI32,
    line: u32,
    name: Option<Text>,
    suffix: Text,
    has_run_time_name: bool,
    is_lock: bool,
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
        let state = AtomicI32::new(UNREGISTERED);
        Self {
            state,
            line,
            name,
            suffix: "",
            has_run_time_name: false,
            is_lock: false,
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

    /// `None` if the profiler is switched off, or the filters leave this site out. The first call
    /// registers the site.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn if_enabled(&'static self) -> Option<EnabledSite> {
        if !runtime::may_be_enabled() {
            return None;
        }
        // Acquire pairs with the store in `register`. A thread that puts the key in an event has then
        // seen the site's entry in the table, and so will the writer that reads the event.
        let mut state = self.state.load(Acquire);
        if state < FILTERED_OUT {
            state = self.register();
        }
        (state > FILTERED_OUT).then(|| EnabledSite::new(state as u32))
    }

    #[cold]
    #[inline(never)]
    fn register(&self) -> i32 {
        let Some(state) = unrecorded(|| self.filter_and_add()) else { return FILTERED_OUT };
        self.state.store(state, Release);
        // The first registration reads the settings, which may be what switches us off.
        if runtime::may_be_enabled() { state } else { FILTERED_OUT }
    }

    /// Applies the filters and adds the site to the table. Returns its new `state`.
    fn filter_and_add(&self) -> i32 {
        let settings = lazy_start::settings();
        let function = function_name::readable((self.function)());
        let crate_name = self.module.split("::").next().unwrap_or_default();
        let category = self.category.unwrap_or(crate_name);
        let name = Cut::new(self.name.unwrap_or(&function), MAX_NAME_BYTES);
        let (name, paths) = (format!("{name}{}", self.suffix), [self.module, &function]);
        let is_admitted = match self.has_run_time_name {
            true => settings.filter.may_admit_some_name(category, &paths),
            false => settings.filter.admits(category, &paths, &name),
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
            made_by: 0,
            category_depth: settings.config.depth.of_category(category).unwrap_or(0),
        };
        let allows_fast_path = description.category_depth == 0;
        let key =
            add(&description, !SITES.is_full()).or_else(|| add(&SiteDescription::overflow(), true));
        key.map_or(FILTERED_OUT, |key| EnabledSite::state(key, allows_fast_path) as i32)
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
    SITES.find(hash(name), |it| is(name, it)).or_else(|| {
        unrecorded(|| {
            // Names that are left out take no room in the table, so they are judged at each call.
            let SiteDescription { category, module, function_path, .. } =
                &SITES.get(site)?.description;
            if !lazy_start::settings().filter.admits(category, &[module, function_path], text) {
                return None;
            }
            let overflow = Cut::new(OVERFLOW_NAME, MAX_DYNAMIC_NAME_BYTES);
            let own = find(name, &has_room).or_else(|| find(overflow, &|| !SITES.is_full()));
            own.or_else(|| add(&SiteDescription::overflow(), true))
        })?
    })
}
