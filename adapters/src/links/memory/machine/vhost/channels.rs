//! Connections and channels, and what their end leaves behind.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use lagomorph_core::error::AmqpErrorKind as Kind;
use lagomorph_core::{Error, Result};

use super::state::{Channel, Connection, Lifeline, Vhost};
use crate::links::memory::machine::ids::{ChannelId, ConnectionId, Counter};
use crate::links::memory::machine::queue::Queue;

impl Vhost {
    pub fn connect(&mut self, user: &str, lifeline: Lifeline) -> ConnectionId {
        let id = ConnectionId(self.ids.next());
        let connection = Connection {
            user: user.into(),
            channels: BTreeSet::new(),
            exclusive_queues: BTreeSet::new(),
            _lifeline: lifeline,
        };
        self.connections.insert(id, connection);
        id
    }

    /// Ends a connection, with its channels and its exclusive queues.
    pub fn disconnect(&mut self, id: ConnectionId, why: &str) {
        self.disconnect_many(&[id], why);
    }

    pub fn disconnect_all(&mut self, why: &str) {
        self.disconnect_many(&Vec::from_iter(self.connections.keys().copied()), why);
    }

    fn disconnect_many(&mut self, ids: &[ConnectionId], why: &str) {
        let connections: Vec<Connection> = ids.iter().filter_map(|id| self.connections.remove(id)).collect();
        let channels: Vec<ChannelId> = connections.iter().flat_map(|own| &own.channels).copied().collect();
        self.end_channels(&channels, &Kind::Connection.because(why));
        for queue in connections.iter().flat_map(|own| &own.exclusive_queues) {
            self.remove_queue(*queue);
        }
    }

    pub fn open_channel(&mut self, connection: ConnectionId) -> Result<ChannelId> {
        let owner = self
            .connections
            .get_mut(&connection)
            .ok_or_else(|| Kind::Connection.because("the connection has ended"))?;
        let id = ChannelId(self.ids.next());
        owner.channels.insert(id);
        let channel = Channel {
            connection,
            prefetch: 0,
            subscriptions: HashMap::default(),
            tags: Counter::default(),
            held: BTreeMap::new(),
            reply_queue: None,
        };
        self.channels.insert(id, channel);
        Ok(id)
    }

    /// Fails with the reason why a channel has ended, if it has.
    pub fn check_open(&self, channel: ChannelId) -> Result<()> {
        self.endings.get(&channel).cloned().map_or(Ok(()), Err)
    }

    /// Makes a request on a channel that is open. A refusal closes that.
    pub fn request<T>(&mut self, channel: ChannelId, request: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_open(channel)?;
        let outcome = request(self);
        self.follow_departures();
        if let Err(refusal) = &outcome {
            let connection = self.connection_of(channel);
            self.end_channels(&[channel], refusal);
            // RabbitMQ answers a request that it does not implement by closing the whole connection.
            if let (Some(Kind::Protocol), Some(connection)) = (refusal.amqp_kind(), connection) {
                self.disconnect(connection, "the broker has closed the connection, for a request on another channel");
            }
        }
        outcome
    }

    pub fn close_channel(&mut self, channel: ChannelId) {
        self.end_channels(&[channel], &Kind::Connection.because("the channel was closed"));
    }

    /// Closes a channel that its client will never ask about again.
    pub fn forget_channel(&mut self, channel: ChannelId) {
        self.close_channel(channel);
        self.endings.remove(&channel);
    }

    /// The queues run only once all the consumers are gone, so that none is sent a message which would go back again.
    fn end_channels(&mut self, ids: &[ChannelId], why: &Error) {
        let mut affected = BTreeSet::new();
        for id in ids {
            let Some(channel) = self.channels.remove(id) else { continue };
            self.endings.insert(*id, why.clone());
            if let Some(connection) = self.connections.get_mut(&channel.connection) {
                connection.channels.remove(id);
            }
            for (consumer, subscription) in channel.subscriptions {
                self.remove_consumer(subscription.queue, consumer);
                affected.insert(subscription.queue);
            }
            for held in channel.held.into_values() {
                affected.insert(held.queue);
                self.change(held.queue, |queue, turn| queue.take_back(held.entry, turn));
            }
        }
        for queue in affected {
            self.change(queue, Queue::run);
        }
        self.follow_departures();
    }
}
