//! Keeps the profiler's sites for each *callsite*, which is what `tracing` calls a place in the
//! source that makes spans.

use std::sync::OnceLock;

use profiler::__private::{EnabledSite, Site, uncounted};
use tracing_core::span::Attributes;
use tracing_core::{Field, Metadata};

use crate::{fields, names};

const BUCKET_BITS: u32 = 12;

/// A hash table of linked lists, keyed by the address of a callsite's metadata. It has an entry for
/// each callsite that has made a span. Entries are never removed, because callsites are static.
static BUCKETS: [OnceLock<Box<Callsite>>; 1 << BUCKET_BITS] =
    [const { OnceLock::new() }; 1 << BUCKET_BITS];

pub(crate) struct Callsite {
    pub(crate) metadata: &'static Metadata<'static>,
    site: Site,
    /// A site for each of the span's fields, indexed by [`Field::index`].
    field_sites: Box<[Site]>,
    /// The field that holds the span's real name, if there is one. The crate `profiling` names the
    /// span of every `function_scope!` "function_scope", and puts the function's name in the field
    /// `message`.
    name_field: Option<Field>,
    /// The next callsite in the same bucket.
    next: OnceLock<Box<Callsite>>,
}

impl Callsite {
    #[inline]
    pub(crate) fn of(metadata: &'static Metadata<'static>) -> &'static Self {
        Self::find(address_of(metadata)).unwrap_or_else(|_| Self::add(metadata))
    }

    /// Finds the callsite with this [`Self::address`]. If there is none, the error is the empty
    /// link at which it would be added.
    #[inline]
    pub(crate) fn find(address: usize) -> Result<&'static Self, &'static OnceLock<Box<Self>>> {
        let mut link = &BUCKETS[crate::table::hash_to_bits(address as u64, BUCKET_BITS)];
        while let Some(callsite) = link.get() {
            if callsite.address() == address {
                return Ok(callsite);
            }
            link = &callsite.next;
        }
        Err(link)
    }

    #[cold]
    fn add(metadata: &'static Metadata<'static>) -> &'static Self {
        loop {
            match Self::find(address_of(metadata)) {
                Ok(callsite) => return callsite,
                // Another thread may fill the link first, with this callsite or another.
                Err(link) => _ = uncounted(|| link.set(Box::new(Self::new(metadata)))),
            }
        }
    }

    fn new(metadata: &'static Metadata<'static>) -> Self {
        let (target, file) = (metadata.target(), metadata.file().unwrap_or("unknown"));
        let line = metadata.line().unwrap_or(0);
        let site = |name| Site::new(Some(name), Some(target), target, file, line, || "");
        let message = metadata.fields().field("message");
        let name_field = message.filter(|_| metadata.name() == "function_scope");
        Self {
            metadata,
            site: match name_field {
                Some(_) => site(metadata.name()).with_run_time_name("message"),
                None => site(names::of(metadata)),
            },
            field_sites: metadata
                .fields()
                .iter()
                .map(|field| site(field.name()).of_field())
                .collect(),
            name_field,
            next: OnceLock::new(),
        }
    }

    /// A number that identifies the callsite, for storing in an atomic.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        address_of(self.metadata)
    }

    #[inline]
    pub(crate) fn has_fields(&self) -> bool {
        !self.field_sites.is_empty()
    }

    /// The [`EnabledSite`] that lets a new span be recorded. `None` if the switch or the filters leave
    /// it out.
    #[inline(always)]
    pub(crate) fn if_enabled(&'static self) -> Option<EnabledSite> {
        self.site.if_enabled()
    }

    /// As [`Self::if_enabled`], for a span that may have its real name in a field.
    #[inline]
    pub(crate) fn named_if_enabled(&'static self, span: &Attributes<'_>) -> Option<EnabledSite> {
        let site = self.if_enabled()?;
        match self.name_field.as_ref().and_then(|field| uncounted(|| fields::text_of(span, field)))
        {
            Some(function) => site.named(function.trim_end_matches("::{{closure}}")),
            None => Some(site),
        }
    }

    /// As [`Self::if_enabled`], for a field's value. `None` also for the field that holds the span's
    /// name.
    pub(crate) fn field_if_enabled(&'static self, field: &Field) -> Option<EnabledSite> {
        let site = self.field_sites.get(field.index());
        site.filter(|_| self.name_field.as_ref() != Some(field))?.if_enabled()
    }
}

/// Whether `metadata` is of a check such as `enabled!`, which only its name shows.
pub(crate) fn is_check(metadata: &Metadata<'_>) -> bool {
    let place = metadata.name().strip_prefix("enabled ");
    place.zip(metadata.file()).is_some_and(|(place, file)| place.starts_with(file))
}

/// Whether `metadata` is of a span, and not of a check for one.
pub(crate) fn is_real_span(metadata: &Metadata<'_>) -> bool {
    metadata.is_span() && !is_check(metadata)
}

#[inline]
fn address_of(metadata: &'static Metadata<'static>) -> usize {
    std::ptr::from_ref(metadata).addr()
}
