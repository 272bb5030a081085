//! The objects that the operator makes for a `SuperStream`.

use lagomorph_core::model::Section;
use serde_json::{Value, json};

use super::manifest::Manifest;
use crate::read::resources::{Resource, path};
use crate::remark::{Expected, Unknown};
use crate::text::is_placeholder;

const USUAL_PARTITIONS: u64 = 3;
const MOST_PARTITIONS: u64 = 10_000;

/// A direct exchange, with a stream for each key. The operator names them after the resource, and not its `spec.name`.
pub(super) fn read(manifest: &Manifest, mut exchange: Resource) -> Result<Vec<Resource>, String> {
    let spec = manifest.spec();
    let name = Some(manifest.name()).filter(|name| !name.is_empty()).unwrap_or(exchange.text("name")).to_owned();
    exchange.entry["name"] = name.as_str().into();
    exchange.entry["durable"] = true.into();
    let counts = [("partitions", &spec["partitions"]), ("routingKeys", &spec["routingKeys"])];
    if let Some((field, text)) =
        counts.into_iter().find_map(|(field, own)| Some((field, own.as_str().filter(|own| is_placeholder(own))?)))
    {
        exchange.note_unknown(field, Unknown::Placeholder(text.into()));
        // One stream that may have any name, by a binding that is not known, stands for them all.
        return Ok(with_partitions(exchange, &name, &[text.into()]));
    }
    let partitions = spec["partitions"].as_u64().filter(|count| *count > 0).unwrap_or(USUAL_PARTITIONS);
    if partitions > MOST_PARTITIONS {
        return Err(format!("{} has more partitions than the limit of {MOST_PARTITIONS}", exchange.anchor.title()));
    }
    let mut keys = path::items(&spec["routingKeys"]).to_vec();
    if keys.is_empty() {
        keys.extend((0..partitions).map(|number| Value::from(number.to_string())));
    }
    if keys.len() as u64 != partitions || !keys.iter().all(Value::is_string) {
        exchange.refuse(Expected::OneForEachPartition.at("routingKeys"));
        exchange.is_left_out = true;
        return Ok(vec![exchange]);
    }
    Ok(with_partitions(exchange, &name, &keys))
}

fn with_partitions(exchange: Resource, name: &str, keys: &[Value]) -> Vec<Resource> {
    let vhost = &exchange.entry["vhost"];
    let part = |section, entry| Resource { section, entry, slips: Vec::new(), ..exchange.clone() };
    let mut all = vec![exchange.clone()];
    for (order, key) in keys.iter().enumerate() {
        let stream = format!("{name}-{}", key.as_str().unwrap_or_default());
        all.push(part(
            Section::Queues,
            json!({"vhost": vhost, "name": stream, "durable": true, "arguments": {"x-queue-type": "stream"}}),
        ));
        all.push(part(
            Section::Bindings,
            json!({
                "vhost": vhost,
                "source": name,
                "destination": stream,
                "destination_type": "queue",
                "routing_key": key,
                "arguments": {"x-stream-partition-order": order},
            }),
        ));
    }
    all
}
