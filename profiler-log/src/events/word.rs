//! Makes single words and takes them apart. Begins and ends need nothing more.

use super::{
    ALLOCATED, ARGUMENT, BEGIN, BEGIN_WITH_EXTRAS, CLOSE_SPAN, DIVIDED, END, Ending, OPERATION,
    SiteKey, TICK_MASK, TICK_SHIFT, UNTIMED, USED, UntimedCalls, WHOLE_SLEEP,
};

/// How many of an `ALLOCATED` word's 46 bits hold the count. The others hold the bytes.
const COUNT_BITS: u32 = 14;
/// How many of an `UNTIMED` word's 46 bits hold the calls, and how many the nanoseconds.
const CALL_BITS: u32 = 17;
const NS_BITS: u32 = 28;

/// One word, taken apart.
#[derive(Clone, Copy, Debug)]
pub enum Word {
    /// A begin without extras.
    Begin {
        /// Where the scope is in the source.
        site: SiteKey,
        /// When it began.
        ticks: u64,
    },
    /// The end of the innermost open scope.
    End {
        /// How it ended.
        ending: Ending,
        /// When it ended.
        ticks: u64,
    },
    /// For [`Decoder::feed`](super::Decoder::feed).
    Other,
}

impl Word {
    /// Closes the span that ended in the thread's latest [`Ending::FIRST_EXIT`], and says that it
    /// had no other poll. This word has no ticks, and is not an [`Event`](super::Event).
    pub const CLOSE_SPAN: u64 = (CLOSE_SPAN as u64) << 2 | OPERATION;

    #[inline(always)]
    pub(super) fn stamped(kind: u64, payload: u16, ticks: u64) -> u64 {
        ticks << TICK_SHIFT | u64::from(payload) << 2 | kind
    }

    /// The word for a begin without extras.
    #[inline(always)]
    pub fn begin(site: SiteKey, ticks: u64) -> u64 {
        Self::stamped(BEGIN, site, ticks)
    }

    /// What [`Event::encode`](super::Event::encode) gives for the first poll of a future without a parent.
    #[inline(always)]
    pub fn first_poll(site: SiteKey, future: u64, ticks: u64) -> [u64; 3] {
        let operation = Self::stamped(OPERATION, BEGIN_WITH_EXTRAS, ticks);
        [u64::from(site) << 2 | ARGUMENT, future << 2 | ARGUMENT, operation]
    }

    /// If these words are a whole span with nothing inside it, returns the begin and the end of a
    /// plain call with the same times.
    #[inline(always)]
    pub(crate) fn empty_span([keys, id, begin, exit, close]: [u64; 5]) -> Option<[u64; 2]> {
        let (site, ticks) = ((keys >> 2) as SiteKey, Self::ticks(begin));
        let is_one = [keys, id, begin] == Self::first_poll(site, id >> 2, ticks)
            && Self::has_payload_of(exit, Self::end(Ending::FIRST_EXIT, 0))
            && close == Self::CLOSE_SPAN;
        is_one.then(|| [Self::begin(site, ticks), Self::end(Ending::PLAIN, Self::ticks(exit))])
    }

    /// A short form of an [`Event::Used`](super::Event::Used) that has only allocations. It has no ticks. `None` if the
    /// numbers do not fit.
    #[inline(always)]
    pub fn allocated(count: u64, bytes: u64) -> Option<u64> {
        let fits = count >> COUNT_BITS == 0 && bytes <= TICK_MASK >> COUNT_BITS;
        fits.then(|| Self::stamped(OPERATION, ALLOCATED, bytes << COUNT_BITS | count))
    }

    /// The count and the bytes in `word`, if [`Self::allocated`] made it.
    #[inline(always)]
    pub(crate) fn allocations(word: u64) -> Option<(u64, u64)> {
        let numbers = word >> TICK_SHIFT;
        Self::has_payload_of(word, Self::stamped(OPERATION, ALLOCATED, 0))
            .then_some((numbers & ((1 << COUNT_BITS) - 1), numbers >> COUNT_BITS))
    }

    /// The word for `untimed`. It has no ticks, and numbers that are too large are capped.
    #[inline]
    pub fn untimed(UntimedCalls { calls, ns, precedes_sample }: UntimedCalls) -> u64 {
        let numbers = ns.min((1 << NS_BITS) - 1) << CALL_BITS | calls.min((1 << CALL_BITS) - 1);
        Self::stamped(OPERATION, UNTIMED, numbers << 1 | u64::from(precedes_sample))
    }

    /// What `word` says, if [`Self::untimed`] made it.
    #[inline]
    pub(crate) fn untimed_calls(word: u64) -> Option<UntimedCalls> {
        let numbers = word >> TICK_SHIFT;
        Self::has_payload_of(word, Self::stamped(OPERATION, UNTIMED, 0)).then_some(UntimedCalls {
            calls: numbers >> 1 & ((1 << CALL_BITS) - 1),
            ns: numbers >> (1 + CALL_BITS),
            precedes_sample: numbers & 1 != 0,
        })
    }

    /// Whether `word` is the last of an [`Event::Used`](super::Event::Used), as its thread wrote it.
    pub(crate) fn ends_usage(word: u64) -> bool {
        Self::has_payload_of(word, Self::stamped(OPERATION, USED, 0))
    }

    /// What takes the place of such a word once it is known that `runnable_ns` of its unknown time
    /// were a wait for a CPU, and `blocked_ns` the rest.
    pub(crate) fn divided(word: u64, runnable_ns: u64, blocked_ns: u64) -> u64 {
        let share = runnable_ns as f64 / (runnable_ns + blocked_ns) as f64;
        let parts = (share * f64::from(WHOLE_SLEEP)).round() as u16;
        Self::stamped(OPERATION, DIVIDED + parts, Self::ticks(word))
    }

    /// The word for an end.
    #[inline(always)]
    pub fn end(ending: Ending, ticks: u64) -> u64 {
        Self::stamped(END, ending.0, ticks)
    }

    /// The ticks of `word`, if it is the end of a scope that returned.
    #[inline(always)]
    pub(crate) fn plain_end(word: u64) -> Option<u64> {
        Self::has_payload_of(word, Self::end(Ending::PLAIN, 0)).then_some(Self::ticks(word))
    }

    /// Whether two words are the same but for their ticks.
    #[inline(always)]
    pub(crate) fn has_payload_of(word: u64, other: u64) -> bool {
        (word ^ other) << (u64::BITS - TICK_SHIFT) == 0
    }

    /// Whether the top bits of `word` are a stamp.
    #[inline(always)]
    pub(crate) fn has_ticks(word: u64) -> bool {
        word & 3 != ARGUMENT
            && word != Self::CLOSE_SPAN
            && Self::allocations(word).is_none()
            && Self::untimed_calls(word).is_none()
    }

    #[inline(always)]
    pub(crate) fn ticks(word: u64) -> u64 {
        word >> TICK_SHIFT
    }

    /// Takes `word` apart.
    #[inline(always)]
    pub fn parse(word: u64) -> Self {
        let (payload, ticks) = ((word >> 2) as u16, word >> TICK_SHIFT);
        match word & 3 {
            BEGIN => Self::Begin { site: payload, ticks },
            END => Self::End { ending: Ending(payload), ticks },
            _ => Self::Other,
        }
    }
}
