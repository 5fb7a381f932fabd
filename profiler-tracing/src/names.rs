//! Keeps spans of one name apart if they come from different modules.
//!
//! `tracing` tells of a callsite only when it is first reached, so nobody knows then whether its name
//! is unique. The first module to use a name therefore keeps it, and later ones get theirs before it.

use std::sync::OnceLock;

use tracing_core::Metadata;

use crate::table::hash_to_bits;

const BUCKET_BITS: u32 = 8;

/// The first callsite of each name, in linked lists by the names' hashes.
static FIRST: [OnceLock<Box<FirstUse>>; 1 << BUCKET_BITS] =
    [const { OnceLock::new() }; 1 << BUCKET_BITS];

struct FirstUse {
    metadata: &'static Metadata<'static>,
    next: OnceLock<Box<FirstUse>>,
}

/// The name of a callsite's scopes. Call it once for each callsite, since it may leak the name.
pub(crate) fn of(metadata: &'static Metadata<'static>) -> &'static str {
    let (name, module) = (metadata.name(), metadata.target());
    let sum = name.bytes().map(u64::from).sum();
    let mut link = &FIRST[hash_to_bits(sum, BUCKET_BITS)];
    loop {
        match link.get() {
            // This allocates outside the cell's lock, because the allocator may itself make spans.
            None => _ = link.set(Box::new(FirstUse { metadata, next: OnceLock::new() })),
            Some(first) if first.metadata.name() != name => link = &first.next,
            Some(first) if first.metadata.target() == module => return name,
            Some(_) => return format!("{module}::{name}").leak(),
        }
    }
}
