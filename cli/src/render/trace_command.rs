//! The `lagomorph trace` command that replays a finding's witness.

use lagomorph::redact;
use lagomorph_analysis::Finding;

use super::{flag, json_table, quote};
use crate::connection::Flag;

/// What the command needs to load the same topology as the audit did.
pub struct TraceCommand<'a> {
    pub source: Option<&'a str>,
    pub against: Option<&'a str>,
    pub cluster: Option<&'a str>,
    pub local_hosts: &'a [String],
    pub joining: &'a [Flag],
}

impl TraceCommand<'_> {
    /// The command, quoted for a POSIX shell, if the finding has a witness.
    pub fn of(&self, finding: &Finding) -> Option<String> {
        let witness = finding.witness.as_ref()?;
        let mut words = vec!["lagomorph trace".to_owned()];
        if let Some(source) = self.source {
            words.push(quote(&redact::uri(source)));
        }
        words.extend(self.against.map(|base| flag("against", &redact::uri(base))));
        words.extend(self.joining.iter().map(|own| flag(own.name, &own.value)));
        let cluster = witness.cluster.as_deref().or(finding.cluster.as_deref()).or(self.cluster);
        words.extend(cluster.map(|cluster| flag("in", cluster)));
        if witness.vhost != "/" {
            words.push(flag("vhost", &witness.vhost));
        }
        words.push(flag("exchange", &witness.exchange));
        words.push(flag("routing-key", &witness.routing_key));
        if let Some(headers) = json_table(&witness.headers) {
            words.push(flag("headers", &headers));
        }
        words.extend(witness.reject.iter().map(|queue| flag("reject", queue)));
        words.extend(witness.requeue.iter().map(|queue| flag("requeue", queue)));
        words.extend(witness.full.iter().map(|queue| flag("full", queue)));
        words.extend(self.local_hosts.iter().map(|host| flag("local-host", host)));
        Some(words.join(" "))
    }
}
