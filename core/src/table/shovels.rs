//! The rows of shovels. The broker says little or nothing of one that is down, so its settings fill in the rest.

use serde_json::{Value, json};

use crate::api::ShovelStatus;
use crate::capture::permitted;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::flow::InFlow;
use crate::listing::Reach;
use crate::model::Parameter;
use crate::status::public_reason;

/// The columns that a shovel's settings have too, under the same names with hyphens.
const ENDS: [&str; 4] = ["src_queue", "src_exchange", "dest_queue", "dest_exchange"];

pub(super) async fn rows(client: &Client<InFlow>, reach: Reach) -> Result<Vec<Value>> {
    let statuses = statuses(client, reach).await?;
    let declared = match reach {
        Reach::Vhost => client.parameters().list(Parameter::SHOVEL),
        Reach::AllVhosts => client.parameters().list_of_component(Parameter::SHOVEL),
    };
    Ok(joined(statuses, &permitted(declared.await)?.unwrap_or_default()))
}

async fn statuses(client: &Client<InFlow>, reach: Reach) -> Result<Vec<ShovelStatus>> {
    let statuses = match reach {
        Reach::Vhost => client.shovels().statuses(),
        Reach::AllVhosts => client.shovels().statuses_all_vhosts(),
    };
    if let Some(statuses) = statuses.optional().await? {
        return Ok(statuses);
    }
    // Only a vhost that is there can show that the plugin is not.
    if reach == Reach::Vhost {
        client.exchanges().list().disable_stats().page(1, 1).await?;
    }
    client.confirm_api().await?;
    Err(Error::InvalidInput(
        "the broker does not report on shovels: enable its plugin `rabbitmq_shovel_management`".into(),
    ))
}

fn joined(statuses: Vec<ShovelStatus>, declared: &[Parameter]) -> Vec<Value> {
    let mut rows = Vec::new();
    for mut status in statuses {
        status.reason = status.reason.as_deref().map(public_reason);
        rows.push(json!(status));
    }
    for shovel in declared {
        let is_its_row = |row: &Value| row["name"] == shovel.name && row["vhost"].as_str() == shovel.vhost.as_deref();
        if !rows.iter().any(is_its_row) {
            rows.push(json!({"vhost": shovel.vhost, "name": shovel.name, "state": "unlisted"}));
        }
        for row in rows.iter_mut().filter(|row| is_its_row(row)) {
            for end in ENDS {
                if row[end].is_null() {
                    row[end] = shovel.value[end.replace('_', "-")].clone();
                }
            }
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shovel_that_is_down_has_its_ends_and_no_login() {
        let reason = r#"{failed,{amqp_params_network,<<"app">>,<<"s3cret">>}}"#;
        let statuses = json!([{"vhost": "/", "name": "failed", "state": "terminated", "reason": reason}]);
        let settings = json!({"src-uri": "amqp://app:s3cret@", "src-queue": "q"});
        let declared = |name| json!({"vhost": "/", "component": "shovel", "name": name, "value": settings});
        let declared: Vec<_> = serde_json::from_value(json!([declared("failed"), declared("absent")])).unwrap();

        let rows = json!(joined(serde_json::from_value(statuses).unwrap(), &declared));
        assert_eq!([&rows[0]["state"], &rows[0]["src_queue"], &rows[0]["reason"]], ["terminated", "q", "{failed,{…"]);
        assert_eq!([&rows[1]["state"], &rows[1]["src_queue"], &rows[1]["name"]], ["unlisted", "q", "absent"]);
        assert!(!rows.to_string().contains("s3cret"), "{rows}");
    }
}
