//! Gets an input into memory. Each function reads at most one byte past its limit, which tells an input that is too
//! large from one that just fits.

use std::fs::File;
use std::io::{self, Read};

use bytes::Bytes;

/// A smaller file is not worth a second thread, and its text is cheaper to keep than to read again.
pub(crate) const LARGE_FILE_BYTES: u64 = 8 << 20;

/// The bytes of a file that is at its start, and that says it has this size.
pub(crate) fn of_file(file: &File, size: u64, limit: u64) -> io::Result<Bytes> {
    #[cfg(unix)]
    if (LARGE_FILE_BYTES..=limit).contains(&size)
        && let Some(bytes) = mapped(file, size)
    {
        return Ok(bytes);
    }
    of_stream(file, size, limit)
}

/// Reads into a mapping of its own, which goes back to the system when it is dropped. An allocator would keep it.
///
/// Most of the time goes into the system's finding of memory, which two cores do twice as fast. `None` if the file
/// turns out to have another size, or cannot be read.
#[cfg(unix)]
fn mapped(file: &File, size: u64) -> Option<Bytes> {
    use std::os::unix::fs::FileExt;

    let length = usize::try_from(size).ok()?;
    let mut bytes = memmap2::MmapMut::map_anon(length).ok()?;
    let middle = length / 2;
    let (earlier, later) = bytes.split_at_mut(middle);
    let (earlier, later) = crate::threads::Threads::available()
        .join(|| file.read_exact_at(earlier, 0), || file.read_exact_at(later, middle as u64));
    earlier.and(later).ok()?;
    (file.read_at(&mut [0], size).ok()? == 0).then(|| Bytes::from_owner(bytes))
}

/// `expected` is 0 if the size is not known. A buffer that was left to double by itself could grow to twice the limit.
pub(crate) fn of_stream(mut reader: impl Read, expected: u64, limit: u64) -> io::Result<Bytes> {
    const FIRST_CAPACITY: u64 = 1 << 16;
    let most = limit.saturating_add(1);
    let mut bytes = Vec::new();
    let mut capacity = if expected == 0 { FIRST_CAPACITY } else { expected.saturating_add(1) }.min(most);
    loop {
        let room = capacity - bytes.len() as u64;
        bytes.try_reserve_exact(usize::try_from(room).unwrap_or(usize::MAX))?;
        let read = reader.by_ref().take(room).read_to_end(&mut bytes)?;
        if (read as u64) < room || capacity == most {
            return Ok(bytes.into());
        }
        // Growing may hold the old buffer beside the new one, so the last step starts from no more than half.
        capacity = if capacity > most / 4 { most } else { capacity * 2 };
    }
}
