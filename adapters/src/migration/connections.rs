//! The AMQP side of one run.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use base64::Engine;
use futures_util::future::{OptionFuture, join4};
use lagomorph_core::api::{Binding, DeleteIf, NewQueue, QueueDefinition};
use lagomorph_core::dead_letter::Occupancy;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::migrate::{
    Amqp, Arrivals, CONNECTION_NAME, Integers, Moved, Publisher, Replacement, Traces, Transfer,
};
use lagomorph_core::rules::QueueKind;
use lagomorph_core::{Error, Result, Secret};

use super::packing::{Packing, Signatures};
use crate::amqp::bundle::{Bundle, Keyed};
use crate::amqp::{self, Config, Delivery, Message, Route, Session};
use crate::channel::{Consumer, Table};
use crate::tls::Tls;
use crate::transfer::{Allowance, Conveyor, Packer, Parcel, occupancy, survivable};

/// After this many stretches in a row with no message, another consumer is taken to have the queue to itself.
const MOST_DRY_STRETCHES: u32 = 10;

pub(super) struct Connections {
    config: Config,
    /// That of the user who runs the migration.
    own: Arc<Session>,
    courier: Option<Arc<Session>>,
    /// A consumer keeps a policy with `expires` from deleting the lock under its owner.
    locks: BTreeMap<String, Consumer>,
    conveyor: Option<Conveyor>,
    /// Its key is random, so that nobody can make one message pass for another.
    hasher: RandomState,
}

impl Connections {
    pub async fn open(config: &Config, vhost: &str) -> Result<Self> {
        let config = config.clone().with_vhost(vhost).with_name(CONNECTION_NAME);
        let own = session(config.clone()).await?;
        Ok(Self { config, own, courier: None, locks: BTreeMap::new(), conveyor: None, hasher: RandomState::new() })
    }

    /// Returns once the broker has removed the locks. A connection that is lost has none left.
    pub async fn close(mut self) {
        self.log_out().await;
        for name in Vec::from_iter(self.locks.keys().cloned()) {
            drop(self.unlock(&name).await);
        }
        drop(self.own.farewell(self.own.link.close()).await);
    }

    fn working(&self) -> &Arc<Session> {
        self.courier.as_ref().unwrap_or(&self.own)
    }

    /// Takes as many messages as a queue has now, since it may go on filling.
    async fn read_through(&self, queue: &str, mut packer: impl Packer, most_dry_stretches: u32) -> Result<()> {
        let session = self.working();
        let mut unread = occupancy(session, queue).await?.ready;
        if unread == 0 {
            return Ok(());
        }
        let mut conveyor = Conveyor::open(session.clone(), queue).await?;
        let mut dry_stretches = 0;
        while unread > 0 && dry_stretches < most_dry_stretches {
            let moved = conveyor.run(Allowance::ANY, &mut packer).await?;
            if moved.messages == 0 && occupancy(session, queue).await?.ready == 0 {
                break;
            }
            dry_stretches = if moved.messages == 0 { dry_stretches + 1 } else { 0 };
            unread = unread.saturating_sub(moved.messages);
        }
        conveyor.close().await
    }

    /// Only its own user's `user_id` may be sent, unless a courier may send any.
    fn signatures(&self) -> Signatures {
        Signatures { sole_signer: self.courier.is_none().then(|| self.config.user().to_owned()), removed: 0 }
    }
}

/// A session is never made again, as a connection's would be.
async fn session(config: Config) -> Result<Arc<Session>> {
    amqp::connect(config).await?.live_session().await
}

fn hash_of(hasher: &RandomState, message: &Message) -> u64 {
    hasher.hash_one((&message.properties, message.body()))
}

/// The channel on which a traced message was published, by the broker's name for it.
fn channel_of(trace: &Delivery) -> Option<String> {
    let connection = trace.header("connection")?;
    Some(format!("{} ({})", connection.as_str()?, trace.header("channel")?))
}

impl Amqp for Connections {
    async fn lock(&mut self, name: &str) -> Result<bool> {
        if self.locks.contains_key(name) {
            return Ok(true);
        }
        let channel = self.own.channel().await?;
        let mut queue = QueueDefinition::from(NewQueue::classic(name));
        queue.durable = false;
        let exclusive = true;
        match self.own.in_time(channel.declare_queue(&queue, exclusive)).await {
            Err(error) if error.amqp_kind() == Some(AmqpErrorKind::Locked) => return Ok(false),
            declared => declared?,
        };
        let no_ack = true;
        let consumer = self.own.in_time(channel.consume(name, no_ack, &Table::default())).await?;
        self.locks.insert(name.into(), consumer);
        Ok(true)
    }

    async fn unlock(&mut self, name: &str) -> Result<()> {
        self.locks.remove(name);
        self.own.ask(|channel| async move { channel.delete_queue(name, None).await }).await.map(drop)
    }

    fn check_locks(&self) -> Result<()> {
        if self.own.link.is_open() {
            return Ok(());
        }
        Err(AmqpErrorKind::Connection.because("the connection that held the migration's lock has closed"))
    }

    fn new_password(&mut self) -> Result<Secret> {
        let mut bytes = [0; 24];
        let random = Tls::new(None, None)?.provider.secure_random;
        random
            .fill(&mut bytes)
            .map_err(|_| Error::InvalidInput("the system has no source of random numbers".into()))?;
        Ok(base64::prelude::BASE64_URL_SAFE.encode(bytes).into())
    }

    async fn log_in(&mut self, user: &str, password: &Secret) -> Result<()> {
        self.courier = Some(session(self.config.clone().with_login(user, password.clone()).by_password()).await?);
        Ok(())
    }

    async fn log_out(&mut self) {
        // What cannot be closed in good order is dropped, which gives back its messages too.
        drop(self.let_go().await);
        if let Some(courier) = self.courier.take() {
            drop(courier.farewell(courier.link.close()).await);
        }
    }

    async fn bind(&mut self, binding: &Binding, integers: Integers) -> Result<()> {
        let least_bytes = match integers {
            Integers::Wide => 8,
            Integers::Usual => 4,
            Integers::Narrowest => 1,
        };
        let arguments = Table::from_json(&binding.arguments)?.with_narrow_integers(least_bytes);
        self.working().ask(|channel| async move { channel.bind_with(binding, &arguments).await }).await
    }

    async fn occupancy(&mut self, queue: &str) -> Result<Occupancy> {
        occupancy(self.working(), queue).await
    }

    async fn transfer(&mut self, transfer: &Transfer) -> Result<Moved> {
        self.check_locks()?;
        if self.conveyor.as_ref().is_some_and(|conveyor| conveyor.queue() != transfer.from) {
            self.let_go().await?;
        }
        let mut conveyor = match self.conveyor.take() {
            Some(conveyor) => conveyor,
            None => Conveyor::open(self.working().clone(), &transfer.from).await?,
        };
        let mut packing = Packing { transfer, signatures: self.signatures(), most_bundled: 0 };
        let allowance = Allowance { messages: transfer.most_messages, bytes: transfer.most_bytes };
        let moved = conveyor.run(allowance, &mut packing).await?;
        self.conveyor = Some(conveyor);
        Ok(Moved { altered: packing.signatures.removed, most_bundled: packing.most_bundled as u64, ..moved })
    }

    async fn takes_bundles(&mut self, unbound_exchange: &str) -> Result<bool> {
        let tried = self.working().publish(Route::mandatory(unbound_exchange, ""), &[Bundle::dummy()]).await;
        Ok(survivable(tried)?.is_err_and(|error| error.amqp_kind() == Some(AmqpErrorKind::Unroutable)))
    }

    async fn let_go(&mut self) -> Result<()> {
        match self.conveyor.take() {
            Some(conveyor) => conveyor.close().await,
            None => Ok(()),
        }
    }

    async fn listen(&mut self, tap: &str, queue: &str) -> Result<Vec<Publisher>> {
        let mut publishers = BTreeSet::new();
        let note = |trace: &Delivery| {
            trace.traced_publish(queue)?;
            let text = |name| trace.header(name).and_then(|value| value.as_str().map(String::from)).unwrap_or_default();
            publishers.insert(Publisher { connection: text("connection"), user: text("user") });
            None
        };
        self.read_through(tap, note, u32::MAX).await?;
        Ok(publishers.into_iter().collect())
    }

    async fn rescue(&mut self, tap: &str, mut traces: Traces, queue: &str, to: &str) -> Result<u64> {
        let mut signatures = self.signatures();
        let mut rescued = 0;
        let mut channels = BTreeSet::new();
        let rebuild = |trace: &Delivery| {
            if traces == Traces::FirstOfEachChannel && channel_of(trace).is_some_and(|own| !channels.insert(own)) {
                return None;
            }
            let Keyed { message, key } = trace.traced_publish(queue)?;
            let copy = message.held(key == queue.as_bytes());
            if let Traces::AllBut(arrived) = &mut traces
                && arrived.take(hash_of(&self.hasher, &copy))
            {
                return None;
            }
            rescued += 1;
            Some(signatures.check(Parcel { copy, exchange: to.into(), key }))
        };
        self.read_through(tap, rebuild, u32::MAX).await?;
        Ok(rescued)
    }

    async fn take_arrivals(&mut self, queue: &str, to: &str) -> Result<Arrivals> {
        let mut signatures = self.signatures();
        let mut arrivals = Arrivals::default();
        let note = |original: &Delivery| {
            let came_by_name = original.came_by_the_name(queue);
            let copy = original.renewed().held(came_by_name);
            if came_by_name {
                arrivals.add(hash_of(&self.hasher, &copy));
            }
            Some(signatures.check(Parcel { copy, exchange: to.into(), key: original.current_key().to_vec() }))
        };
        self.read_through(queue, note, MOST_DRY_STRETCHES).await?;
        Ok(arrivals)
    }

    async fn replace(&mut self, replacement: &Replacement<'_>) -> Result<()> {
        self.check_locks()?;
        let Replacement { old, new, switch, .. } = replacement;
        let is_classic = old.is_some_and(|old| QueueKind::on_declaring(old, QueueKind::Classic) == QueueKind::Classic);
        let exclusive = false;
        let replacing = self.working().ask(|channel| async move {
            let deletion = old.map(|old| channel.delete_queue(&old.name, is_classic.then_some(DeleteIf::Empty)));
            let binding = switch.as_ref().map(|switch| channel.bind(&switch.on));
            let unbinding = switch.as_ref().map(|switch| channel.unbind(&switch.off));
            // A refusal closes the channel, and the broker then ignores the requests behind it.
            let (deleted, declared, bound, unbound) = join4(
                OptionFuture::from(deletion),
                channel.declare_queue(new, exclusive),
                OptionFuture::from(binding),
                OptionFuture::from(unbinding),
            )
            .await;
            deleted.transpose()?;
            declared?;
            bound.transpose()?;
            unbound.transpose().map(drop)
        });
        replacing.await
    }
}
