//! The content of a body that may be compressed.

use std::io::Read;

use flate2::read::MultiGzDecoder;

/// Only this many bytes of a gzip body are inflated, since a small one can stand for gigabytes.
pub const MOST_INFLATED: usize = 16 << 20;

/// Every gzip stream starts so. Publishers name it in too many ways, or in none, for a property to be of use.
const GZIP_MAGIC: [u8; 3] = [0x1f, 0x8b, 0x08];

/// What a gzip body holds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inflated {
    /// The content, or its start.
    pub bytes: Vec<u8>,
    /// Whether that is all of it. It is not if there is more than was asked for, or if the rest is damaged.
    pub is_whole: bool,
}

impl Inflated {
    /// The first `most` bytes of a gzip body's content. It is `None` for any other body.
    pub fn of(body: &[u8], most: usize) -> Option<Self> {
        if !body.starts_with(&GZIP_MAGIC) {
            return None;
        }
        let mut bytes = Vec::new();
        let one_more = (most as u64).saturating_add(1);
        let is_intact = MultiGzDecoder::new(body).take(one_more).read_to_end(&mut bytes).is_ok();
        if !is_intact && bytes.is_empty() {
            return None;
        }
        let is_whole = is_intact && bytes.len() <= most;
        bytes.truncate(most);
        Some(Self { bytes, is_whole })
    }

    /// The content as text, if it is UTF-8 but for a character that was cut in two at its end.
    pub fn text(&self) -> Option<&str> {
        match str::from_utf8(&self.bytes) {
            Ok(text) => Some(text),
            Err(cut) if !self.is_whole && cut.error_len().is_none() => {
                str::from_utf8(&self.bytes[..cut.valid_up_to()]).ok()
            }
            Err(_) => None,
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::io::Write;

    use super::*;

    pub fn gzip(content: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(content).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn inflation_stops_at_the_cap_and_at_damage() {
        let body = gzip(b"abcdef");
        assert_eq!(Inflated::of(&body, 6), Some(Inflated { bytes: b"abcdef".into(), is_whole: true }));
        assert_eq!(Inflated::of(&body, 5), Some(Inflated { bytes: b"abcde".into(), is_whole: false }));
        assert_eq!(
            Inflated::of(&body[..body.len() - 2], 9),
            Some(Inflated { bytes: b"abcdef".into(), is_whole: false })
        );
        assert_eq!(Inflated::of(&GZIP_MAGIC, 9), None);
        assert_eq!(Inflated::of(b"abcdef", 9), None);
    }
}
