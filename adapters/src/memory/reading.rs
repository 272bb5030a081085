//! Definitions from the text of a file.

use lagomorph_core::model::Definitions;
use lagomorph_core::{Capture, Error, Result};
use serde_json::Value;

/// JSON that has none of these is something else, and would silently give an empty broker.
const SECTIONS: [&str; 6] = ["vhosts", "exchanges", "queues", "bindings", "policies", "parameters"];

/// Reads RabbitMQ's JSON, or a capture. No error quotes the text, which may hold passwords.
pub(super) fn definitions_in(text: &str) -> Result<Definitions> {
    let text = text.trim_start_matches('\u{feff}');
    let json: Value = serde_json::from_str(text).map_err(|error| {
        let problem = if text.trim().is_empty() { "are empty".into() } else { format!("are not JSON: {error}") };
        Error::InvalidInput(format!("the definitions {problem}"))
    })?;
    if json.get(Capture::FORMAT.marker).is_some() {
        return Ok(Capture::from_json(text)?.definitions);
    }
    if SECTIONS.iter().all(|section| json.get(section).is_none()) {
        let problem = "this JSON is not RabbitMQ definitions: it has no section such as `queues` or `exchanges`";
        return Err(Error::InvalidInput(problem.into()));
    }
    Definitions::from_value(&json)
}
