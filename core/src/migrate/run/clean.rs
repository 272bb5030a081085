//! The last phase: removes the scaffolding, and the record last of all.

use super::fencing::Stage;
use super::state::{Attempt, MOMENT, Run};
use crate::dead_letter::Occupancy;
use crate::error::Result;
use crate::migrate::amqp::{Amqp, Arrivals};
use crate::model::Parameter;
use crate::transport::AsyncTransport;

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    pub async fn clean(&mut self) -> Attempt<()> {
        let scaffold = self.scaffold.clone();
        self.courier.queues().delete(&scaffold.trial).optional().await?;
        self.delete_exchange(&scaffold.trial).await?;
        // What was routed to the gate before its bindings went must still find it open.
        self.sleep(MOMENT).await?;
        if self.may_have_diverted {
            self.await_statistics_of(self.elapsed).await?;
            self.await_transactions().await?;
        }
        self.delete_exchange(&scaffold.gate).await?;
        // Nobody confirms a trace, so one from the gap may have come late.
        if !self.record.is_going_back && self.look(&scaffold.backlog).await?.is_some() {
            self.rescue_from_tap(Arrivals::default()).await?;
        }
        // What expires in `live` goes to `overdue`, so that one is the last.
        for holding in [&scaffold.backlog, &scaffold.live, &scaffold.overdue] {
            if self.look(holding).await?.is_some() && self.amqp.occupancy(holding).await? != Occupancy::default() {
                let mut room = self.prepare_destination().await?;
                self.move_all_back(holding, &mut room).await?;
            }
            self.courier.queues().delete(holding).optional().await?;
            self.delete_exchange(holding).await?;
        }
        self.delete_exchange(&scaffold.back).await?;
        self.delete_exchange(&scaffold.witness).await?;

        // These two take a lock, for which a vhost at its limit of queues has room only now.
        self.stop_tap().await?;
        self.fence(Stage::Open).await?;
        self.courier.queues().delete(&scaffold.tap).optional().await?;
        self.courier.queues().delete(&scaffold.tail).optional().await?;
        self.admin.policies().delete(&scaffold.name).optional().await?;
        self.admin.operator_policies().delete(&scaffold.name).optional().await?;
        self.dismiss_courier().await?;
        self.admin.global_parameters().delete(&scaffold.name).optional().await?;
        Ok(())
    }

    /// If it is gone already, a run that was killed may have left the mark that would block the next migration.
    pub async fn delete_exchange(&self, name: &str) -> Result<()> {
        if self.courier.exchanges().delete(name).optional().await?.is_none() {
            self.admin.parameters().delete(Parameter::DELETION_MARK, name).optional().await?;
        }
        Ok(())
    }
}
