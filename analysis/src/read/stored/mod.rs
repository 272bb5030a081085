//! The topology as a versioned file. It holds what the rules read; the routes are derived again on reading.

mod decode;
mod encode;
mod v1;

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::stored::Format;

use super::duplicates;
use crate::facts::Reading;
use crate::source::Source;
use crate::topology::Topology;

pub(super) const FORMAT: Format = Format { marker: "lagomorph_topology", version: 1 };

impl Topology {
    /// The topology as a versioned file with no secrets. Every loader reads it back.
    ///
    /// Of [joined](Self::join) clusters, it holds only the one that is looked at, or else the first.
    pub fn to_json(&self) -> String {
        FORMAT.write(&v1::File { topology: encode::topology(self.to_reading()) })
    }
}

pub(super) fn read(source: &Source) -> Result<Reading, TopologyError> {
    let file: v1::File = FORMAT.read(&source.text).map_err(|error| error.in_input(&source.name))?;
    let mut reading = decode::topology(file.topology);
    let stored_remarks = reading.facts.remarks.len();
    duplicates::remove(&mut reading);
    match reading.facts.remarks.get(stored_remarks).and_then(|remark| remark.subject.as_ref()) {
        Some(subject) => Err(source.error(
            TopologyErrorKind::Validation,
            format!("this topology file holds {subject} twice, so it is damaged; save it again from its source"),
        )),
        None => Ok(reading),
    }
}
