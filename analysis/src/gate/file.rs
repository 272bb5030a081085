//! Reads `lagomorph.toml`. A slip in it would weaken the gate unseen, so anything unknown is an error.

use std::cell::Cell;
use std::collections::BTreeMap;

use lagomorph_core::Version;
use lagomorph_core::error::{Position, TopologyError, TopologyErrorKind};
use lagomorph_core::model::DEFAULT_VHOST;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::{ClusterSettings, Contract, Gate, Level, Placed, Suppression};
use crate::source::{Source, advance};
use crate::text::did_you_mean;
use crate::topology::NamedCluster;

const CONTRACT_SHAPES: &str = "a contract has `exchange`, `keys` and `reaches`; or `keys` and `never-reaches`; or `rejected-in` and `ends-in`; \
    or `queue` and `only-writers`, `only-readers` or both";

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    target_version: Option<Spanned<String>>,
    local_hosts: Vec<Spanned<String>>,
    vhost: Option<String>,
    only: Vec<String>,
    ignore: Vec<String>,
    clusters: BTreeMap<Spanned<String>, WrittenCluster>,
    rules: BTreeMap<Spanned<String>, Spanned<Value>>,
    suppress: Vec<WrittenSuppression>,
    contract: Vec<Spanned<WrittenContract>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCluster {
    source: Option<String>,
    #[serde(default)]
    hosts: Vec<Spanned<String>>,
    vhost: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSuppression {
    rule: Spanned<String>,
    cluster: Option<String>,
    vhost: Option<String>,
    name: Option<String>,
    reason: Spanned<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct WrittenContract {
    cluster: Option<String>,
    to_cluster: Option<String>,
    vhost: Option<String>,
    exchange: Option<String>,
    keys: Option<String>,
    reaches: Option<String>,
    never_reaches: Option<String>,
    rejected_in: Option<String>,
    ends_in: Option<String>,
    queue: Option<String>,
    only_writers: Option<Vec<String>>,
    only_readers: Option<Vec<String>>,
}

impl Gate {
    /// Reads everything but the meaning of rule ids, which the audit knows.
    pub(crate) fn read(source: &Source) -> Result<Self, TopologyError> {
        let reader = Reader::new(source);
        let file = reader.parse()?;
        let mut gate = Self { file: source.name.clone(), ..Self::default() };
        gate.ownership.vhost = file.vhost;
        gate.ownership.only = file.only;
        gate.ownership.ignore = file.ignore;
        for host in file.local_hosts {
            gate.local_hosts.push(reader.local_host(host)?);
        }
        for (name, written) in file.clusters {
            gate.clusters.push(reader.cluster(name, written)?);
        }
        if let Some(version) = file.target_version {
            gate.target_version = Some(reader.version(&version)?);
        }
        for (rule, written) in file.rules {
            let level = reader.level(&rule, &written)?;
            let position = reader.position(&rule);
            gate.levels.insert(rule.into_inner(), Placed { value: level, position });
        }
        for written in file.suppress {
            gate.suppressions.push(reader.suppression(written)?);
        }
        for written in file.contract {
            let position = reader.position(&written);
            for contract in reader.contracts(&written, gate.ownership.vhost.as_deref().unwrap_or(DEFAULT_VHOST))? {
                gate.contracts.push(Placed { value: contract, position });
            }
        }
        Ok(gate)
    }
}

/// Checks the parts of the file, and says where a fault is.
struct Reader<'a> {
    source: &'a Source,
    positions: Positions<'a>,
}

impl<'a> Reader<'a> {
    fn new(source: &'a Source) -> Self {
        Self { source, positions: Positions::new(&source.text) }
    }

    fn parse(&self) -> Result<File, TopologyError> {
        toml::from_str(&self.source.text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let rest = self.source.text.get(start..).unwrap_or_default();
            let message = with_suggestion(error.message(), rest);
            self.source.error(TopologyErrorKind::Parse, message).at(self.positions.of(start))
        })
    }

    fn position<T>(&self, part: &Spanned<T>) -> Position {
        self.positions.of(part.span().start)
    }

    fn invalid<T>(&self, part: &Spanned<T>, message: impl Into<String>) -> TopologyError {
        self.source.error(TopologyErrorKind::Validation, message).at(self.position(part))
    }

    fn local_host(&self, host: Spanned<String>) -> Result<String, TopologyError> {
        if Gate::is_host(host.get_ref()) {
            Ok(host.into_inner())
        } else {
            Err(self.invalid(
                &host,
                "a local host is a host or host:port, not a URI; leave out the scheme, the login and the path",
            ))
        }
    }

    fn cluster(&self, name: Spanned<String>, written: WrittenCluster) -> Result<ClusterSettings, TopologyError> {
        let WrittenCluster { source, hosts, vhost } = written;
        if !NamedCluster::is_name(name.get_ref()) {
            return Err(self.invalid(&name, "a cluster's name has only letters, digits, `.`, `_` and `-`"));
        }
        if let Some(host) = hosts.iter().find(|host| !Gate::is_host(host.get_ref())) {
            return Err(self.invalid(
                host,
                "a cluster's host is a host or host:port, not a URI; leave out the scheme, the login and the path",
            ));
        }
        let hosts = hosts.into_iter().map(Spanned::into_inner).collect();
        Ok(ClusterSettings { name: name.into_inner(), source, hosts, vhost })
    }

    fn version(&self, written: &Spanned<String>) -> Result<Version, TopologyError> {
        written.get_ref().parse::<Version>().map_err(|error| self.invalid(written, error.to_string()))
    }

    fn level(&self, rule: &Spanned<String>, written: &Spanned<Value>) -> Result<Level, TopologyError> {
        // In TOML, a key below a table's heading belongs to that table.
        if matches!(rule.get_ref().as_str(), "target-version" | "local-hosts" | "vhost" | "only" | "ignore") {
            return Err(self.invalid(
                rule,
                format!("`{}` is no rule, and belongs above `[rules]`; move it to the top of the file", rule.get_ref()),
            ));
        }
        match written.get_ref().as_str().unwrap_or_default() {
            "off" => Ok(Level::Off),
            "note" => Ok(Level::Note),
            "warning" => Ok(Level::Warning),
            "error" => Ok(Level::Error),
            other => {
                let hint = did_you_mean(other, ["off", "note", "warning", "error"]);
                Err(self.invalid(written, with_hint("a level is `off`, `note`, `warning` or `error`", &hint)))
            }
        }
    }

    fn suppression(&self, written: WrittenSuppression) -> Result<Suppression, TopologyError> {
        let WrittenSuppression { rule, cluster, vhost, name, reason } = written;
        if reason.get_ref().trim().is_empty() {
            return Err(
                self.invalid(&reason, "a suppression needs a reason; say in `reason` why the finding is acceptable")
            );
        }
        Ok(Suppression {
            position: self.position(&rule),
            rule: rule.into_inner(),
            cluster,
            vhost,
            name,
            reason: reason.into_inner(),
        })
    }

    /// An entry that limits both the writers and the readers of a queue makes two contracts.
    fn contracts(&self, written: &Spanned<WrittenContract>, usual_vhost: &str) -> Result<Vec<Contract>, TopologyError> {
        let entry = written.get_ref();
        let mut contracts =
            if entry.is_about_users() { entry.about_users() } else { Vec::from_iter(entry.about_routes()) };
        if contracts.is_empty() {
            return Err(self.invalid(written, CONTRACT_SHAPES));
        }
        for contract in &mut contracts {
            contract.vhost = entry.vhost.as_deref().unwrap_or(usual_vhost).into();
            contract.cluster = entry.cluster.clone();
            // A promise about users starts nowhere, so its `cluster` is that of its queue.
            contract.to_cluster = entry.to_cluster.clone().or(entry.cluster.clone().filter(|_| entry.is_about_users()));
        }
        Ok(contracts)
    }
}

impl WrittenContract {
    fn is_about_users(&self) -> bool {
        self.queue.is_some() || self.only_writers.is_some() || self.only_readers.is_some()
    }

    fn about_users(&self) -> Vec<Contract> {
        let of_routes =
            [&self.exchange, &self.keys, &self.reaches, &self.never_reaches, &self.rejected_in, &self.ends_in];
        let Some(queue) = self.queue.as_ref().filter(|_| of_routes.iter().all(|field| field.is_none())) else {
            return Vec::new();
        };
        let writers = self.only_writers.as_ref().map(|users| Contract::only_writers(queue, users));
        let readers = self.only_readers.as_ref().map(|users| Contract::only_readers(queue, users));
        writers.into_iter().chain(readers).collect()
    }

    fn about_routes(&self) -> Option<Contract> {
        let Self { exchange, keys, reaches, never_reaches, rejected_in, ends_in, .. } = self;
        Some(match (exchange, keys, reaches, never_reaches, rejected_in, ends_in) {
            (Some(exchange), Some(keys), Some(queue), None, None, None) => Contract::reaches(exchange, keys, queue),
            (Some(exchange), Some(keys), None, Some(queue), None, None) => {
                Contract::never_reaches(exchange, keys, queue)
            }
            (None, Some(keys), None, Some(queue), None, None) => Contract::never_reaches_from_anywhere(keys, queue),
            (None, None, None, None, Some(from), Some(queue)) => Contract::rejected_ends_in(from, queue),
            _ => return None,
        })
    }
}

/// Turns offsets into lines and columns. They mostly come in order, so it counts on from the last one.
struct Positions<'a> {
    text: &'a str,
    last_offset: Cell<usize>,
    last: Cell<Position>,
}

impl<'a> Positions<'a> {
    const START: Position = Position { line: 1, column: 1 };

    fn new(text: &'a str) -> Self {
        Self { text, last_offset: Cell::new(0), last: Cell::new(Self::START) }
    }

    fn of(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let position = match self.text.get(self.last_offset.replace(offset)..offset) {
            Some(between) => advance(self.last.get(), between),
            None => advance(Self::START, &self.text[..offset]),
        };
        self.last.set(position);
        position
    }
}

/// Adds the fix to one of serde's messages. `rest` is the file from the fault onwards.
fn with_suggestion(message: &str, rest: &str) -> String {
    // Serde quotes the unknown word first, and then those that it knows.
    let mut quoted = message.split('`').skip(1).step_by(2);
    let hint = match quoted.next() {
        _ if rest.starts_with('\u{a0}') => "This is a no-break space, U+00A0; type a plain space".into(),
        Some(unknown) if message.starts_with("unknown ") => did_you_mean(unknown, quoted),
        Some(_) if message.ends_with("expected a string") => "Put it in quotes".into(),
        _ if !message.ends_with("expected a sequence") => String::new(),
        _ if rest.starts_with('[') => "Double the brackets, as in `[[suppress]]` or `[[contract]]`".into(),
        // Serde would quote the value, which may be a URI with a login.
        _ => return "this takes a list, in square brackets".into(),
    };
    with_hint(message, &hint)
}

/// The hint may be empty.
fn with_hint(message: &str, hint: &str) -> String {
    format!("{}. {hint}", message.trim()).trim_end_matches([' ', '.']).to_owned()
}
