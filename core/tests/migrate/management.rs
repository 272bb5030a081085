//! The simulated broker's management API, as far as a migration uses it.

use std::time::Duration;

use lagomorph_core::error::TransportError;
use lagomorph_core::model::{Binding, Permission};
use lagomorph_core::transport::{AsyncTransport, Request, Response};
use serde_json::{Value, json};

use crate::broker::{Broker, State};

impl AsyncTransport for Broker {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        // A kill between two readings is the same as one before both.
        if request.http.method() != http::Method::GET {
            self.step().await;
        }
        let path = request.route.split('?').next().unwrap().replace("/%2F", "");
        let segments: Vec<_> = path.split('/').collect();
        let body = serde_json::from_slice(request.http.body()).unwrap_or_default();
        let answer = match request.http.method().as_str() {
            "GET" => self.state().read(&segments).ok_or(404),
            "DELETE" => self.state().delete(&segments).map(|()| json!({})).ok_or(404),
            _ => self.state().write(&segments, body).map(|()| json!({})),
        };
        let (status, body) = match answer {
            Ok(body) => (200, body),
            Err(404) => (404, json!({"error": "Object Not Found", "reason": "Not Found"})),
            Err(status) => (status, json!({"error": "bad_request", "reason": "inequivalent arg 'x-queue-type'"})),
        };
        Ok(http::Response::builder().status(status).body(body.to_string().into()).unwrap())
    }

    async fn sleep(&self, duration: Duration) {
        self.state().clock += duration;
        self.step().await;
    }
}

impl State {
    fn read(&self, path: &[&str]) -> Option<Value> {
        let objects = &self.objects;
        Some(match *path {
            ["overview"] => json!({"rabbitmq_version": "4.2.5"}),
            ["whoami"] => json!({"name": "guest"}),
            ["nodes"] => json!([{"name": "only"}]),
            ["vhosts"] => json!({"name": "/", "default_queue_type": "classic", "tracing": objects.is_tracing}),
            ["vhosts", "permissions"] => json!(Vec::from_iter(objects.permissions.values())),
            ["permissions", user] => json!(objects.permissions.get(user)?),
            ["connections"] | ["vhosts", "connections"] => self.clients.connections(),
            ["vhosts", "channels"] => self.clients.channels(self.clock),
            ["consumers"] => json!([]),
            [kind @ ("policies" | "operator-policies")] => json!(self.policies(kind)),
            ["global-parameters", name] => {
                json!({"name": name, "value": objects.documents.get(&path.join("/"))?["value"]})
            }
            ["queues"] => json!(Vec::from_iter(self.queues.keys().map(|name| self.read(&["queues", name])))),
            ["queues", name] => {
                let queue = self.queues.get(name)?;
                let arguments = &queue.definition["arguments"];
                let ready = queue.messages.len();
                json!({"name": name, "vhost": "/", "durable": true, "type": arguments["x-queue-type"], "arguments": arguments,
                    "messages": ready, "messages_ready": ready, "messages_unacknowledged": 0})
            }
            ["queues", name, "bindings"] => self.listed(|own| own.is_to_queue() && own.destination == name),
            ["exchanges", "amq.default"] => json!({"name": ""}),
            ["exchanges", name] => objects.exchanges.get(name).map(|_| json!({"name": name}))?,
            ["exchanges", name, "bindings", "source"] => self.listed(|own| own.source == name),
            ["exchanges", name, "bindings", _] => self.listed(|own| !own.is_to_queue() && own.destination == name),
            ["bindings", "e", source, _, destination] => {
                self.listed(|own| own.source == source && own.destination == destination)
            }
            ["definitions"] => {
                let globals = objects.documents.keys().filter_map(|path| path.strip_prefix("global-parameters/"));
                json!({
                    "rabbit_version": "4.2.5",
                    "queues": self.read(&["queues"]),
                    "bindings": objects.bindings,
                    "policies": self.policies("policies"),
                    "global_parameters": Vec::from_iter(globals.map(|name| self.read(&["global-parameters", name]))),
                })
            }
            _ => panic!("the simulation cannot read {path:?}"),
        })
    }

    fn listed(&self, is_wanted: impl Fn(&Binding) -> bool) -> Value {
        let mut listed = Vec::new();
        for mut binding in self.objects.bindings.iter().filter(|own| is_wanted(own)).cloned() {
            binding.properties_key = Some(key_of(&binding));
            listed.push(binding);
        }
        json!(listed)
    }

    fn write(&mut self, path: &[&str], body: Value) -> Result<(), u16> {
        match *path {
            ["vhosts"] => self.objects.is_tracing = body["tracing"] == true,
            ["permissions", user] => {
                let pattern = |right: &str| body[right].as_str().unwrap();
                let permission = Permission::new(user).configure(pattern("configure")).write(pattern("write"));
                self.objects.permissions.insert(user.into(), permission.read(pattern("read")));
            }
            ["queues", name] => return self.declare(name, body).then_some(()).ok_or(400),
            ["exchanges", name] => drop(self.objects.exchanges.insert(name.into(), body)),
            ["bindings", "e", source, kind, destination] => {
                let (exists, mut binding) = match kind {
                    "q" => (self.queues.contains_key(destination), Binding::to_queue(source, destination)),
                    _ => (self.objects.exchanges.contains_key(destination), Binding::to_exchange(source, destination)),
                };
                if !exists || !(source.starts_with("amq.") || self.objects.exchanges.contains_key(source)) {
                    return Err(404);
                }
                binding.arguments = body["arguments"].as_object().cloned().unwrap_or_default().into();
                self.bind(binding.routing_key(body["routing_key"].as_str().unwrap()));
            }
            _ => drop(self.objects.documents.insert(path.join("/"), body)),
        }
        Ok(())
    }

    fn delete(&mut self, path: &[&str]) -> Option<()> {
        let bindings = &mut self.objects.bindings;
        match *path {
            ["queues", name] => self.delete_queue(name),
            ["exchanges", name] => {
                bindings.retain(|own| own.source != name && (own.is_to_queue() || own.destination != name));
                self.objects.exchanges.remove(name)?;
            }
            ["bindings", "e", source, _, destination, key] => {
                bindings.retain(|own| own.source != source || own.destination != destination || key_of(own) != key);
            }
            _ => {
                if let ["users", user] = *path {
                    self.objects.permissions.remove(user);
                }
                self.objects.documents.remove(&path.join("/"))?;
            }
        }
        Some(())
    }
}

fn key_of(binding: &Binding) -> String {
    if binding.arguments.is_empty() { "~".into() } else { "hashed".into() }
}
