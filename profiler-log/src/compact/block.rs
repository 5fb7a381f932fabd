//! The preamble of a compact file, and the head with checksums that each block starts with.

use crate::FileState;

/// The version of the compact format. Each version only adds to the one before.
pub(crate) const VERSION: u8 = 2;

/// The first byte keeps tools from taking the file for text, and the last three show a transfer
/// that has changed line ends.
pub(crate) const SIGNATURE: [u8; 8] = *b"\x89PROF\r\n\x1a";
/// The length of the preamble, which is the signature and the [`status`].
#[cfg(feature = "read")]
pub(crate) const PREAMBLE_BYTES: usize = 20;

/// The first bytes of each block. After damage, a reader searches for them.
pub(crate) const MARKER: [u8; 3] = *b"\xf5PB";
pub(crate) const HEAD_BYTES: usize = 20;

/// The part of the preamble that is overwritten when the file is closed. `length` is the file's
/// final length, or 0 while it is open.
pub(crate) fn status(state: FileState, length: u64) -> Vec<u8> {
    [state.word().as_bytes(), &length.to_le_bytes()].concat()
}

/// The state and length in a whole preamble.
#[cfg(feature = "read")]
pub(crate) fn read_status(preamble: &[u8; PREAMBLE_BYTES]) -> (FileState, u64) {
    let [_, _, _, _, _, _, _, _, a, b, c, d, length @ ..] = *preamble;
    (FileState::from_word(&[a, b, c, d]), u64::from_le_bytes(length))
}

/// The head of a block. The payload follows it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub(crate) version: u8,
    pub(crate) payload_bytes: u32,
    /// Rises from block to block within a file, and wraps.
    pub(crate) sequence: u32,
    checksum: u32,
}

impl Head {
    pub(crate) fn of(payload: &[u8], sequence: u32) -> Self {
        let (payload_bytes, checksum) = (payload.len() as u32, crc32fast::hash(payload));
        Self { version: VERSION, payload_bytes, sequence, checksum }
    }

    /// Encodes the head. It has a checksum of its own, so that a reader never waits for a payload
    /// whose length is damaged.
    pub(crate) fn to_bytes(self) -> [u8; HEAD_BYTES] {
        let mut bytes = [0; HEAD_BYTES];
        bytes[..3].copy_from_slice(&MARKER);
        bytes[3] = self.version;
        bytes[4..8].copy_from_slice(&self.payload_bytes.to_le_bytes());
        bytes[8..12].copy_from_slice(&self.sequence.to_le_bytes());
        bytes[12..16].copy_from_slice(&self.checksum.to_le_bytes());
        let own_checksum = crc32fast::hash(&bytes[..16]);
        bytes[16..].copy_from_slice(&own_checksum.to_le_bytes());
        bytes
    }
}

#[cfg(feature = "read")]
impl Head {
    /// The head that `bytes` start with, if it is whole and undamaged.
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; HEAD_BYTES] = bytes.first_chunk().filter(|it| it.starts_with(&MARKER))?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
        let head = Self {
            version: bytes[3],
            payload_bytes: word(4),
            sequence: word(8),
            checksum: word(12),
        };
        (head.to_bytes() == *bytes).then_some(head)
    }

    /// Whether `payload` has the checksum that the head gives.
    pub(crate) fn matches_checksum(self, payload: &[u8]) -> bool {
        crc32fast::hash(payload) == self.checksum
    }
}
