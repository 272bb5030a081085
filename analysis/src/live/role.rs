//! What a queue is for, which decides whether it is a fault that nobody consumes from it.
//!
//! The routes say most of it. Frameworks also republish failures themselves, and then only a queue's name tells.

use super::Live;
use crate::topology::QueueId;

/// Words that mark a queue of failures wherever they stand in its name.
const DEAD_WORDS: [&str; 9] =
    ["dlq", "dlx", "dead", "deadletter", "deadletters", "parked", "parking", "parkinglot", "quarantine"];
/// Words that do so only at its end, since `error-reports` is a queue of work.
const DEAD_ENDINGS: [&str; 8] = ["dl", "xq", "error", "errors", "failed", "failures", "skipped", "poison"];
const WAIT_WORDS: [&str; 8] = ["wait", "waiting", "retry", "retries", "delay", "delayed", "backoff", "scheduled"];
/// The start of the name of a queue in which the broker keeps messages for an MQTT client that is away.
const MQTT_SESSION: &str = "mqtt-subscription-";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Its messages are meant to be consumed.
    Work,
    /// Its messages are meant to stay for a while.
    Wait,
    /// It keeps the messages that have failed.
    DeadLetters,
}

impl Live<'_> {
    pub fn role(&self, queue: QueueId) -> Role {
        if self.waits(queue) {
            Role::Wait
        } else if self.is_named_for_failures(queue) || self.failing_into(queue).next().is_some() {
            Role::DeadLetters
        } else {
            Role::Work
        }
    }

    /// The queues whose failures come to this one. What a wait queue lets go has not failed.
    pub fn failing_into(&self, queue: QueueId) -> impl Iterator<Item = QueueId> + '_ {
        self.dead_letters.sources_of(queue).filter(|&source| !self.waits(source))
    }

    fn waits(&self, id: QueueId) -> bool {
        let queue = &self.topology[id];
        if self.has_consumers(id) {
            return false;
        }
        if queue.name().starts_with(MQTT_SESSION) {
            return true;
        }
        if queue.behaviour.dead_letter.is_none() {
            return false;
        }
        let has_ttl = queue.behaviour.ttl.is_some();
        if !has_ttl && self.is_named_for_failures(id) {
            return false;
        }
        if words(queue.name()).iter().any(|word| WAIT_WORDS.contains(&word.as_str())) {
            return true;
        }
        // A queue of work can have a TTL too. It has had consumers, or what expires in it goes among the failures.
        let targets = self.dead_letters.targets_of(id);
        let onward = || targets.iter().copied().filter(|&target| !self.is_named_for_failures(target));
        let has_been_consumed = self.seen(id).is_some_and(|seen| seen.has_acknowledged());
        if has_been_consumed {
            false
        } else if has_ttl {
            targets.is_empty() || onward().next().is_some()
        } else {
            // Each message may bring a TTL of its own.
            onward().any(|target| self.has_consumers(target))
        }
    }

    fn has_consumers(&self, queue: QueueId) -> bool {
        self.seen(queue).is_some_and(|seen| seen.now.consumers > Some(0))
    }

    fn is_named_for_failures(&self, queue: QueueId) -> bool {
        let words = words(self.topology[queue].name());
        let mut from_the_end = words.iter().rev().map(String::as_str).skip_while(|word| matches!(*word, "queue" | "q"));
        from_the_end.next().is_some_and(|word| DEAD_ENDINGS.contains(&word))
            || words.iter().any(|word| DEAD_WORDS.contains(&word.as_str()))
    }
}

/// The words of a name in lower case, whether punctuation or capitals divide them.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.push(if character.is_alphabetic() { character.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(String::from).collect()
}
