//! The profiler's sites for each place in the source that makes spans.

use std::sync::OnceLock;

use profiler::__private::{Site, Ticket};
use tracing_core::span::Attributes;
use tracing_core::{Field, Metadata};

use crate::fields;

const BUCKET_BITS: u32 = 12;

/// A hash table of lists, by the address of the metadata. It has one entry for each callsite that
/// has made a span, and like those it lasts as long as the program.
static BUCKETS: [OnceLock<Box<Callsite>>; 1 << BUCKET_BITS] =
    [const { OnceLock::new() }; 1 << BUCKET_BITS];

pub(crate) struct Callsite {
    pub(crate) metadata: &'static Metadata<'static>,
    site: Site,
    /// By [`Field::index`].
    field_sites: Box<[Site]>,
    /// The field that holds the span's real name. The crate `profiling` calls the span of every
    /// `function_scope!` by that word, and gives the function as its message.
    name_field: Option<Field>,
    next: OnceLock<Box<Callsite>>,
}

impl Callsite {
    #[inline]
    pub(crate) fn of(metadata: &'static Metadata<'static>) -> &'static Self {
        Self::find(address_of(metadata)).unwrap_or_else(|_| Self::add(metadata))
    }

    /// The callsite whose [`Self::address`] this is, or else the place for it.
    #[inline]
    pub(crate) fn find(address: usize) -> Result<&'static Self, &'static OnceLock<Box<Self>>> {
        let mut link = &BUCKETS[crate::table::spread(address as u64, BUCKET_BITS)];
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
                // Another thread may fill the place first, with this callsite or another.
                Err(place) => _ = place.set(Box::new(Self::new(metadata))),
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
                None => site(metadata.name()),
            },
            field_sites: metadata.fields().iter().map(|field| site(field.name())).collect(),
            name_field,
            next: OnceLock::new(),
        }
    }

    /// Stands for it where only a number can be kept.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        address_of(self.metadata)
    }

    #[inline]
    pub(crate) fn has_fields(&self) -> bool {
        !self.field_sites.is_empty()
    }

    /// A ticket for a new span, unless the filters leave it out.
    #[inline(always)]
    pub(crate) fn ticket(&'static self) -> Option<Ticket> {
        self.site.ticket()
    }

    /// The same for a span that may have its real name in a field.
    #[inline]
    pub(crate) fn named_ticket(&'static self, span: &Attributes<'_>) -> Option<Ticket> {
        let ticket = self.ticket()?;
        match self.name_field.as_ref().and_then(|field| fields::text_of(span, field)) {
            Some(function) => ticket.named(function.trim_end_matches("::{{closure}}")),
            None => Some(ticket),
        }
    }

    /// A ticket for a field's value, unless the filters leave it out or it is the span's name.
    pub(crate) fn field_ticket(&'static self, field: &Field) -> Option<Ticket> {
        let site = self.field_sites.get(field.index());
        site.filter(|_| self.name_field.as_ref() != Some(field))?.ticket()
    }
}

#[inline]
fn address_of(metadata: &'static Metadata<'static>) -> usize {
    std::ptr::from_ref(metadata).addr()
}
