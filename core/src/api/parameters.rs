//! Calls about the parameters of vhosts and of the cluster.

use serde_json::{Value, json};

use crate::client::{Call, Client};
use crate::model::{GlobalParameter, Parameter};
use crate::operation::Operation;

/// Calls about the [parameters](https://www.rabbitmq.com/docs/parameters) of a vhost, such as shovels.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// for parameter in client.parameters().list("federation-upstream-set").call()? {
///     println!("{}: {}", parameter.name, parameter.value);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Parameters<'c, X>(&'c Client<X>);

/// Calls about the parameters of the whole cluster.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// client.global_parameters().put("cluster_tags", serde_json::json!({ "region": "eu" })).call()?;
/// println!("{}", client.global_parameters().get("cluster_tags").call()?.value);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct GlobalParameters<'c, X>(&'c Client<X>);

impl<X> Client<X> {
    /// Calls about the parameters of vhosts.
    pub fn parameters(&self) -> Parameters<'_, X> {
        Parameters(self)
    }

    /// Calls about the parameters of the cluster.
    pub fn global_parameters(&self) -> GlobalParameters<'_, X> {
        GlobalParameters(self)
    }
}

impl<X> Parameters<'_, X> {
    /// One component's parameters in the client's vhost.
    pub fn list(&self, component: impl AsRef<str>) -> Call<X, Vec<Parameter>> {
        self.0.list(Operation::get(["parameters", component.as_ref(), &self.0.vhost]))
    }

    /// Every component's parameters in every vhost that the user may see.
    pub fn list_all_vhosts(&self) -> Call<X, Vec<Parameter>> {
        self.0.list(Operation::get(["parameters"]))
    }

    /// One component's parameters in every vhost that the user may see.
    pub fn list_of_component(&self, component: impl AsRef<str>) -> Call<X, Vec<Parameter>> {
        self.0.list(Operation::get(["parameters", component.as_ref()]))
    }

    /// One parameter.
    pub fn get(&self, component: impl AsRef<str>, name: impl AsRef<str>) -> Call<X, Parameter> {
        self.0.object(Operation::get(["parameters", component.as_ref(), &self.0.vhost, name.as_ref()]))
    }

    /// Creates or replaces a parameter.
    pub fn put(&self, parameter: &Parameter) -> Call<X, ()> {
        self.0.command(self.putting(parameter))
    }

    pub(super) fn putting(&self, parameter: &Parameter) -> Operation {
        let Parameter { component, name, vhost, value, .. } = parameter;
        self.0
            .in_vhost_of(vhost.as_deref(), |vhost| Operation::put(["parameters", component, vhost, name]))
            .json(json!({ "value": value }))
    }

    /// Deletes a parameter.
    pub fn delete(&self, component: impl AsRef<str>, name: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["parameters", component.as_ref(), &self.0.vhost, name.as_ref()]))
    }
}

impl<X> GlobalParameters<'_, X> {
    /// Every global parameter.
    pub fn list(&self) -> Call<X, Vec<GlobalParameter>> {
        self.0.list(Operation::get(["global-parameters"]))
    }

    /// One global parameter.
    pub fn get(&self, name: impl AsRef<str>) -> Call<X, GlobalParameter> {
        self.0.object(Operation::get(["global-parameters", name.as_ref()]))
    }

    /// Creates or replaces a global parameter.
    pub fn put(&self, name: impl AsRef<str>, value: impl Into<Value>) -> Call<X, ()> {
        self.0.command(Operation::put(["global-parameters", name.as_ref()]).json(json!({ "value": value.into() })))
    }

    /// Deletes a global parameter.
    pub fn delete(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["global-parameters", name.as_ref()]))
    }
}
