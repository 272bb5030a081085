//! A broker's answers, for histories that a real one would take minutes to have.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use lagomorph_analysis::{AuditOptions, Status};
use lagomorph_core::error::TransportError;
use lagomorph_core::transport::{BlockingTransport, Request, Response};
use lagomorph_core::{Client, Config, Credentials};
use serde_json::{Value, json};

/// Answers by path, whatever the query. Any other path is an empty listing, and a number is a failure with that status.
#[derive(Clone)]
pub struct Broker {
    answers: BTreeMap<&'static str, Value>,
    pub requests: Rc<RefCell<Vec<String>>>,
}

impl Broker {
    pub fn with_queues(queues: impl IntoIterator<Item = Queue>) -> Self {
        let answers = BTreeMap::from([
            ("overview", json!({"rabbitmq_version": "4.2.5"})),
            ("health/checks/alarms", json!({"status": "ok"})),
            ("queues", queues.into_iter().map(|queue| queue.0).collect()),
        ]);
        Self { answers, requests: Rc::default() }
    }

    pub fn answering(mut self, path: &'static str, answer: Value) -> Self {
        self.answers.insert(path, answer);
        self
    }

    pub fn status_with(&self, options: &AuditOptions) -> Status {
        let config = Config::new("http://broker.invalid", Credentials::password("guest", "guest")).unwrap();
        Status::of(&Client::new(config, self.clone(), 0).vitals_all_vhosts().call().unwrap(), options)
    }

    pub fn status(&self) -> Status {
        self.status_with(&AuditOptions::default())
    }

    /// Each finding as its rule and its first subject's name.
    pub fn verdicts(&self) -> Vec<String> {
        let findings = self.status().audit.findings;
        let name = |finding: &lagomorph_analysis::Finding| finding.subjects.first().map(|own| own.name.clone());
        findings.iter().map(|finding| format!("{} {}", finding.rule, name(finding).unwrap_or_default())).collect()
    }
}

impl BlockingTransport for Broker {
    fn send(&self, request: Request) -> Result<Response, TransportError> {
        let path = request.route.split('?').next().unwrap().trim_end_matches("/%2F");
        self.requests.borrow_mut().push(request.route.clone());
        let answer = self.answers.get(path).cloned().unwrap_or(json!([]));
        let Some(status) = answer.as_u64() else { return Ok(Response::new(answer.to_string().into())) };
        let mut response = Response::new(r#"{"error": "not_authorised", "reason": "no"}"#.into());
        *response.status_mut() = u16::try_from(status).unwrap().try_into().unwrap();
        Ok(response)
    }

    fn sleep(&self, _: Duration) {}
}

/// A number at every five seconds up to now, oldest first. Before those it was the first.
pub fn series(values: &[u64]) -> Value {
    let at = |age: usize| values[values.len().saturating_sub(age + 1)];
    let samples = (0..=120).map(|age| json!({"sample": at(age), "timestamp": 1_000_000 - 5000 * age}));
    json!({"rate": (at(0) as f64 - at(1) as f64) / 5.0, "samples": Vec::from_iter(samples)})
}

/// The same numbers, each for a count of samples.
pub fn runs(runs: &[(u64, usize)]) -> Vec<u64> {
    runs.iter().flat_map(|&(value, samples)| vec![value; samples]).collect()
}

/// A classic queue in the vhost `/`.
pub struct Queue(pub Value);

impl Queue {
    pub fn new(name: &str, ready: u64) -> Self {
        Self(json!({
            "name": name, "vhost": "/", "type": "classic", "arguments": {}, "effective_policy_definition": {},
            "consumers": 0, "messages": ready, "messages_ready": ready, "messages_unacknowledged": 0
        }))
    }

    pub fn set(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.0[field] = value.into();
        self
    }

    pub fn policy(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0["effective_policy_definition"][key] = value.into();
        self
    }

    pub fn dead_letters_to(self, queue: &str) -> Self {
        self.policy("dead-letter-exchange", "").policy("dead-letter-routing-key", queue)
    }

    pub fn length(self, field: &str, values: &[u64]) -> Self {
        self.set(field, values[values.len() - 1]).set(&format!("{field}_details"), series(values))
    }

    pub fn counter(mut self, name: &str, values: &[u64]) -> Self {
        self.0["message_stats"][name] = values[values.len() - 1].into();
        self.0["message_stats"][format!("{name}_details")] = series(values);
        self
    }

    /// With one consumer, which has held and acknowledged so many.
    pub fn consumed(self, held: &[u64], acknowledged: &[u64]) -> Self {
        self.set("consumers", 1).length("messages_unacknowledged", held).counter("ack", acknowledged)
    }
}
