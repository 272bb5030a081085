//! The autoscaler's state between runs.

use lagomorph::autoscale::State;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use crate::failure::Failure;
use crate::{output, text_file};

/// Keeps other runs away from a state file until it is dropped.
pub struct StateFile<'a> {
    path: &'a Path,
    _lock: File,
}

/// For `--state`. Anything but a plain file would forget what it is given.
pub fn path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    let is_other = text == "-" || path.file_name().is_none() || path.exists() && !path.is_file();
    if is_other { Err("expected the name of a plain file") } else { Ok(path) }
}

/// `None` if no run has written it yet. It needs no lock, since the file is replaced whole.
pub fn read(path: &Path) -> Result<Option<State>, Failure> {
    let text = if path.exists() { text_file::read(path)? } else { String::new() };
    let state = (!text.trim().is_empty()).then(|| State::from_json(&text)).transpose();
    state.map_err(|error| Failure::input(format_args!("--state: {}: {error}", path.display())))
}

impl<'a> StateFile<'a> {
    /// `None` if another run has it. The lock is a file of its own, since saving replaces the state's.
    pub fn lock(path: &'a Path) -> Result<Option<Self>, Failure> {
        let failed = |error| Failure::input(format_args!("--state: cannot lock {}: {error}", path.display()));
        let lock = File::options().create(true).append(true).open(path.with_added_extension("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { path, _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    pub fn write(&self, state: &State) -> Result<(), Failure> {
        Ok(output::write_file(self.path, state.to_json().as_bytes())?)
    }
}
