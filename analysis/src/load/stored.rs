//! The topology as a versioned file. It holds what was declared and observed; the routes are derived again on reading.

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::stored::Format;
use serde::{Deserialize, Serialize};

use super::duplicates;
use crate::declared::Declared;
use crate::source::Source;
use crate::topology::Topology;

pub(super) const FORMAT: Format = Format { marker: "lagomorph_topology", version: 1 };

#[derive(Serialize, Deserialize)]
struct Stored {
    topology: Declared,
}

impl Topology {
    /// The topology as a versioned file with no secrets. Every loader reads it back.
    pub fn to_json(&self) -> String {
        FORMAT.write(&Stored { topology: self.to_declared() })
    }
}

pub(super) fn read(source: &Source) -> Result<Declared, TopologyError> {
    let Stored { mut topology } = FORMAT.read(&source.text).map_err(|error| error.in_input(&source.name))?;
    let remarks = topology.remarks.len();
    duplicates::remove(&mut topology);
    match topology.remarks.get(remarks).and_then(|remark| remark.subject.as_ref()) {
        Some(subject) => {
            Err(source.error(TopologyErrorKind::Validation, format!("this topology file holds {subject} twice")))
        }
        None => Ok(topology),
    }
}
