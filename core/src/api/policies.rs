//! Calls about policies and operator policies.

use serde_json::json;

use crate::client::{Call, Client};
use crate::model::Policy;
use crate::operation::Operation;

/// Calls about [policies](https://www.rabbitmq.com/docs/policies), or about operator policies.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::{ApplyTo, Policy};
///
/// let policy = Policy::new("dead-letters", "^orders[.]").apply_to(ApplyTo::Queues).dead_letter_exchange("dead");
/// client.policies().put(&policy).call()?;
/// client.operator_policies().put(&Policy::new("cap", ".*").apply_to(ApplyTo::Queues).max_length(100_000)).call()?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Policies<'c, X> {
    client: &'c Client<X>,
    are_operators: bool,
}

impl<X> Client<X> {
    /// Calls about policies.
    pub fn policies(&self) -> Policies<'_, X> {
        Policies { client: self, are_operators: false }
    }

    /// Calls about operator policies, which cap what arguments and policies may set.
    pub fn operator_policies(&self) -> Policies<'_, X> {
        Policies { client: self, are_operators: true }
    }
}

impl<X> Policies<'_, X> {
    /// The policies in the client's vhost.
    pub fn list(&self) -> Call<X, Vec<Policy>> {
        self.listed(Operation::get([self.route(), &self.client.vhost]))
    }

    /// The policies in every vhost that the user may see.
    pub fn list_all_vhosts(&self) -> Call<X, Vec<Policy>> {
        self.listed(Operation::get([self.route()]))
    }

    /// One policy.
    pub fn get(&self, name: impl AsRef<str>) -> Call<X, Policy> {
        let is_operator = self.are_operators;
        let policy = self.client.object(Operation::get([self.route(), &self.client.vhost, name.as_ref()]));
        policy.map(move |policy| Policy { is_operator, ..policy })
    }

    /// Creates or replaces a policy.
    pub fn put(&self, policy: &Policy) -> Call<X, ()> {
        let operation = self
            .client
            .in_vhost_of(policy.vhost.as_deref(), |vhost| Operation::put([self.route(), vhost, &policy.name]));
        self.client.declare(operation, policy.body(), json!({ "apply-to": "all", "priority": 0 }))
    }

    /// Deletes a policy.
    pub fn delete(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.client.command(Operation::delete([self.route(), &self.client.vhost, name.as_ref()]))
    }

    fn route(&self) -> &'static str {
        if self.are_operators { "operator-policies" } else { "policies" }
    }

    fn listed(&self, operation: Operation) -> Call<X, Vec<Policy>> {
        let is_operator = self.are_operators;
        let mark = move |policy| Policy { is_operator, ..policy };
        self.client.list(operation).map(move |policies| policies.into_iter().map(mark).collect())
    }
}
