//! Unpacks a log that was compressed or saved in another encoding, so that it reads as UTF-8.

use std::io::{self, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

pub(super) type Stream<'a> = Box<dyn Read + 'a>;

const GZIP: &[u8] = b"\x1f\x8b";
const OTHER_ARCHIVES: [(&[u8], &str); 4] = [
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\xfd7zXZ", "xz"),
    (b"BZh9", "bzip2"),
    (b"PK\x03\x04", "zip"),
];

/// Returns the first `count` bytes, and a stream that still starts with them.
pub(super) fn peek(mut stream: Stream<'_>, count: u64) -> io::Result<(Vec<u8>, Stream<'_>)> {
    let mut start = Vec::new();
    match stream.by_ref().take(count).read_to_end(&mut start) {
        // A truncated archive is no error here, because reading the rest reports it again.
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok((start.clone(), Box::new(Cursor::new(start).chain(stream)))),
    }
}

/// Undoes gzip and UTF-16, and drops a byte-order mark.
pub(super) fn decoded(stream: Stream<'_>) -> io::Result<Stream<'_>> {
    let (mut start, mut stream) = peek(stream, 8)?;
    if start.starts_with(GZIP) {
        (start, stream) = peek(Box::new(MultiGzDecoder::new(stream)), 8)?;
    }
    if let Some((_, kind)) = OTHER_ARCHIVES.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(io::Error::other(format!("it is a {kind} archive; unpack it, or use gzip")));
    }
    let encoding = match start[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(io::Error::other("it is UTF-32; save it as UTF-8 or UTF-16"));
        }
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => UTF_16LE,
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => UTF_16BE,
        [0xef, 0xbb, 0xbf, ..] => {
            stream.read_exact(&mut [0; 3])?;
            return Ok(stream);
        }
        _ => return Ok(stream),
    };
    let mut builder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(builder.encoding(Some(encoding)).strip_bom(true).build(stream)))
}
