//! Writing a file of messages, so that neither a kill nor a full disk loses one, and no other file is harmed.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lagomorph_core::{Error, Result};

use super::line::{FORMAT, SavedMessage};
use super::reader::{Lines, SavedFrom};

#[cfg(unix)]
const OWNER_ONLY: u32 = 0o600;

/// What becomes of the messages in the queue, once they are saved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Originals {
    /// They stay. The file gets its name only when it is whole, and until then is `NAME.lagomorph-draft`.
    Kept,
    /// Each is removed once it is on disk. Until the file is finished, the empty file `NAME.lagomorph-unfinished`
    /// stands beside it, and lets another run go on with it.
    Removed,
}

/// A new file that [messages are saved to](crate::amqp::DeadLetters::save), from one queue or from several.
///
/// On Unix only its owner can read it. [Finish](Self::finish) it once every queue is saved. If it is dropped before
/// that, it stays only if it holds messages that were removed from their queue.
#[derive(Debug)]
pub struct SaveFile {
    path: PathBuf,
    originals: Originals,
    file: Arc<File>,
    /// What a run that was cut off has left in it.
    earlier: BTreeMap<SavedFrom, u64>,
    is_finished: bool,
}

impl SaveFile {
    /// Makes the file, and blocks meanwhile. One that exists is refused, unless it is empty, or an unfinished
    /// one to go on with.
    pub fn create(path: impl AsRef<Path>, originals: Originals) -> Result<Self> {
        let path = path.as_ref();
        remove_if_empty(path).map_err(|error| unwritable(path, &error))?;
        let exists = path.symlink_metadata().is_ok();
        let opened = match originals {
            Originals::Kept if exists => Err(ErrorKind::AlreadyExists.into()),
            Originals::Kept => start_draft(path),
            Originals::Removed if exists => reopen(path),
            Originals::Removed => start_unfinished(path),
        };
        let file = opened.map_err(|error| unwritable(path, &error))?;
        let earlier = if exists { take_over(path, &file)? } else { BTreeMap::new() };
        Ok(Self { path: path.to_owned(), originals, file: Arc::new(file), earlier, is_finished: false })
    }

    /// How many messages it had already, from a run that was cut off.
    pub fn earlier(&self) -> u64 {
        self.earlier.values().sum()
    }

    pub(crate) fn earlier_from(&self, vhost: &str, queue: &str) -> u64 {
        self.earlier.get(&SavedFrom { vhost: vhost.into(), queue: queue.into() }).copied().unwrap_or(0)
    }

    pub(crate) fn originals(&self) -> Originals {
        self.originals
    }

    /// Adds all of these messages or none. If their originals are to be removed, it returns once they are on disk.
    pub(crate) async fn add(&mut self, messages: &[SavedMessage]) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        let mut lines = String::new();
        for message in messages {
            lines += &message.to_line()?;
            lines.push('\n');
        }
        let file = self.file.clone();
        let must_last = self.originals == Originals::Removed;
        let written = smol::unblock(move || append(&file, lines.as_bytes(), must_last)).await;
        written.map_err(|error| unwritable(&self.path, &error))
    }

    /// Makes it a whole file under its name, which nothing adds to again. It blocks until that is on disk.
    pub fn finish(mut self) -> Result<()> {
        self.publish().map_err(|error| unwritable(&self.path, &error))
    }

    fn publish(&mut self) -> io::Result<()> {
        self.file.sync_all()?;
        match self.originals {
            Originals::Kept => {
                tempfile::TempPath::try_from_path(draft_of(&self.path))?.persist_noclobber(&self.path)?
            }
            Originals::Removed => remove_if_there(&mark_of(&self.path))?,
        }
        self.is_finished = true;
        sync_directory_of(&self.path)
    }
}

impl Drop for SaveFile {
    fn drop(&mut self) {
        // What cannot be removed here is taken over by the next run.
        match self.originals {
            _ if self.is_finished => {}
            Originals::Kept => drop(fs::remove_file(draft_of(&self.path))),
            Originals::Removed if self.file.metadata().is_ok_and(|file| file.len() == 0) => {
                drop(fs::remove_file(&self.path).and_then(|()| fs::remove_file(mark_of(&self.path))));
            }
            Originals::Removed => {}
        }
    }
}

fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension("lagomorph-draft")
}

fn mark_of(path: &Path) -> PathBuf {
    path.with_added_extension("lagomorph-unfinished")
}

/// A save that finds nothing leaves an empty file, which must not stand in the way of the next try.
///
/// It is not written to, since somebody else may own it or have it open.
fn remove_if_empty(path: &Path) -> io::Result<()> {
    let is_empty = || path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
    if is_empty() && !mark_of(path).is_file() {
        let _lock = locked(File::open(path)?)?;
        // A run that had the lock may have filled it meanwhile.
        if is_empty() {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn start_draft(path: &Path) -> io::Result<File> {
    let draft = draft_of(path);
    // The draft of a killed run holds only copies.
    if let Ok(abandoned) = File::open(&draft) {
        let _lock = locked(abandoned)?;
        fs::remove_file(&draft)?;
    }
    locked(create_private(&draft)?)
}

/// The mark comes first, so that no kill leaves a file that cannot be gone on with.
fn start_unfinished(path: &Path) -> io::Result<File> {
    if !mark_of(path).is_file() {
        create_private(&mark_of(path))?;
    }
    let file = locked(create_private(path)?)?;
    sync_directory_of(path)?;
    Ok(file)
}

fn reopen(path: &Path) -> io::Result<File> {
    let is_unfinished = || path.symlink_metadata().is_ok_and(|file| file.is_file()) && mark_of(path).is_file();
    if is_unfinished() {
        let file = locked(File::options().read(true).append(true).open(path)?)?;
        // The run that had the lock may just have finished it.
        if is_unfinished() {
            return Ok(file);
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

/// Checks and counts the lines of an unfinished file, and makes it end with a whole one.
fn take_over(path: &Path, file: &File) -> Result<BTreeMap<SavedFrom, u64>> {
    let mut counts = BTreeMap::new();
    let mut lines = Lines::new(path, file);
    let mut torn = 0;
    let mut lacks_line_end = false;
    while lines.advance()? {
        match lines.message() {
            Ok(SavedMessage { vhost, queue, .. }) => {
                *counts.entry(SavedFrom { vhost, queue }).or_default() += 1;
                lacks_line_end = !lines.current.ends_with(b"\n");
            }
            // Its message was never acknowledged, so it is still in the queue.
            Err(_) if is_torn(&lines.current) => torn = lines.current.len() as u64,
            Err(damage) => return Err(damage),
        }
    }
    let mend = || {
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(OWNER_ONLY))?;
        file.set_len(file.metadata()?.len().saturating_sub(torn))?;
        append(file, if lacks_line_end { b"\n" } else { b"" }, true)?;
        sync_directory_of(path)
    };
    mend().map_err(|error| unwritable(path, &error))?;
    Ok(counts)
}

/// Whether a line is the start of one that was being written.
fn is_torn(line: &[u8]) -> bool {
    let opening = format!("{{\"{}\":", FORMAT.marker);
    let starts_alike = line.iter().zip(opening.as_bytes()).all(|(own, usual)| own == usual);
    let ends_early = serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err_and(|error| error.is_eof());
    starts_alike && ends_early && !line.ends_with(b"\n")
}

fn append(mut file: &File, lines: &[u8], must_last: bool) -> io::Result<()> {
    let before = file.metadata()?.len();
    let written = file.write_all(lines).and_then(|()| if must_last { file.sync_data() } else { Ok(()) });
    if written.is_err() {
        // If this fails too, the next run finds the torn line.
        drop(file.set_len(before));
    }
    written
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, OWNER_ONLY);
    options.append(true).create_new(true).open(path)
}

fn locked(file: File) -> io::Result<File> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another run is writing it")),
        // Some network file systems have no locks, which is no reason not to save to them.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// A file's name is on disk only once its directory is. Windows cannot open one, and does not need to.
fn sync_directory_of(path: &Path) -> io::Result<()> {
    match std::path::absolute(path)?.parent() {
        Some(directory) if cfg!(unix) => File::open(directory)?.sync_all(),
        _ => Ok(()),
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    let path = path.display();
    Error::InvalidInput(match error.kind() {
        ErrorKind::AlreadyExists => format!("{path} exists, and is never overwritten; name a new file"),
        _ => format!("cannot write {path}: {error}"),
    })
}
