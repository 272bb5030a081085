//! The command that carries out a live finding's next step.

use lagomorph_analysis::{NextStep, Subject, SubjectKind};

use super::flag;
use crate::connection::Flag;

/// What the command needs to reach the same broker.
pub struct NextCommand<'a> {
    pub connection: Vec<Flag>,
    /// The vhost of a command that names none.
    pub configured_vhost: &'a str,
}

impl NextCommand<'_> {
    /// The command, quoted for a POSIX shell.
    pub fn of(&self, step: &NextStep) -> String {
        let of_queue = |command: &str, queue: &Subject| format!("{command} {}", flag("queue", &queue.name));
        let (command, subject) = match step {
            NextStep::ListNodes => ("list nodes".into(), None),
            NextStep::ListLargestQueues => ("list queues --sort messages".into(), None),
            NextStep::ListConnections(vhost) => ("list connections".into(), vhost.as_ref()),
            NextStep::ListChannels(vhost) => ("list channels --sort rate_dropped".into(), Some(vhost)),
            NextStep::ListShovels(shovel) => ("list shovels".into(), Some(shovel)),
            NextStep::ListConsumers(queue) => {
                (format!("list consumers {}", flag("match", &only(&queue.name))), Some(queue))
            }
            NextStep::CloseConsumers(queue) => (format!("close {}", flag("consumers-of", &queue.name)), Some(queue)),
            NextStep::Watch(queue) => (of_queue("watch", queue), Some(queue)),
            NextStep::Peek(queue) => (of_queue("messages peek", queue), Some(queue)),
            NextStep::Summarize(queue) => (of_queue("messages peek --summary", queue), Some(queue)),
            NextStep::Replay(queue) => (of_queue("messages replay", queue), Some(queue)),
            NextStep::Explain(exchange) if exchange.kind == SubjectKind::Exchange => {
                (format!("explain {}", flag("exchange", &exchange.name)), Some(exchange))
            }
            NextStep::Explain(queue) => (of_queue("explain", queue), Some(queue)),
        };
        let vhost = subject.and_then(Subject::home).filter(|vhost| *vhost != "/" || self.configured_vhost != "/");
        let mut words = vec![format!("lagomorph {command}")];
        words.extend(vhost.map(|vhost| flag("vhost", vhost)));
        words.extend(self.connection.iter().map(|own| flag(own.name, &own.value)));
        words.join(" ")
    }
}

/// A regular expression that matches only this name.
fn only(name: &str) -> String {
    let mut pattern = String::from("^");
    for character in name.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern + "$"
}
