//! The scale subresource of a Deployment or a StatefulSet.

use std::error::Error;
use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::sync::mpsc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::autoscaling::v1::Scale;
use kube::api::{Api, ApiResource, DynamicObject, PostParams};
use kube::client::AuthError;
use kube::config::{KubeConfigOptions, KubeconfigError};
use kube::{Client, Config};
use lagomorph::autoscale::{Target, TargetError};
use lagomorph::redact;
use tokio::runtime::{Builder, Runtime};

use crate::failure::Failure;

/// A rollout's status changes the version too, so a conflict need not mean a new count.
const ATTEMPTS: usize = 5;

pub struct Workload {
    /// Its cluster, and its path there.
    pub identity: Vec<String>,
    api: Api<DynamicObject>,
    name: String,
    worker: Worker,
}

impl Workload {
    pub fn open(
        workload: &str,
        namespace: Option<&str>,
        withheld: &[OsString],
        timeout: Duration,
    ) -> Result<Self, Failure> {
        let (kind, name) = workload.split_once('/').unwrap_or_default();
        let resource = match kind.to_lowercase().trim_end_matches(".apps") {
            "deployment" | "deployments" | "deploy" => ApiResource::erase::<Deployment>(&()),
            "statefulset" | "statefulsets" | "sts" => ApiResource::erase::<StatefulSet>(&()),
            _ => return Err(Failure::input("--kubernetes takes deployment/NAME or statefulset/NAME")),
        };
        require_name(name)?;
        if let Some(namespace) = namespace {
            require_name(namespace)?;
        }

        let worker = Worker::start(timeout)?;
        let invalid = |problem: String| Failure::input(format_args!("--kubernetes: {}", redact::text(&problem)));
        let mut config = worker.runtime.block_on(config()).map_err(invalid)?;
        withhold_from_plugins(&mut config, withheld);
        let cluster = config.cluster_url.to_string();
        let client = match worker.run(async { Client::try_from(config) }).map_err(Failure::remote)? {
            Ok(client) => client,
            Err(error @ kube::Error::Auth(_)) => return Err(Failure::remote(failed(describe(&error)))),
            Err(error) => return Err(invalid(describe(&error))),
        };
        let api = Api::namespaced_with(client.clone(), namespace.unwrap_or(client.default_namespace()), &resource);
        let identity = vec![cluster, api.resource_url().into(), name.into()];
        Ok(Self { identity, api, name: name.into(), worker })
    }

    fn request<T: Send + 'static>(
        &self,
        request: impl Future<Output = kube::Result<T>> + Send + 'static,
    ) -> Result<T, TargetError> {
        self.worker.run(request)?.map_err(|error| failed(describe(&error)))
    }

    fn read(&self) -> Result<Scale, TargetError> {
        let api = self.api.clone();
        let name = self.name.clone();
        self.request(async move { api.get_scale(&name).await })
    }

    /// Says whether it was written. It carries the version that was read, so the server refuses it after any other write.
    fn write(&self, scale: Scale) -> Result<bool, TargetError> {
        let api = self.api.clone();
        let name = self.name.clone();
        self.request(async move {
            match api.replace_scale(&name, &PostParams::default(), &scale).await {
                Ok(_) => Ok(true),
                Err(kube::Error::Api(status)) if status.is_conflict() => Ok(false),
                Err(error) => Err(error),
            }
        })
    }
}

impl Target for Workload {
    fn replicas(&mut self) -> Result<u32, TargetError> {
        replicas_of(&self.read()?)
    }

    fn scale(&mut self, from: u32, to: u32) -> Result<(), TargetError> {
        for _ in 0..ATTEMPTS {
            let mut scale = self.read()?;
            let count = replicas_of(&scale)?;
            if count != from {
                return Err(TargetError::Changed(count));
            }
            scale.spec.get_or_insert_default().replicas = Some(to.try_into().unwrap_or(i32::MAX));
            if self.write(scale)? {
                return Ok(());
            }
        }
        Err(failed("something else changed the object before each try to scale it; check for another autoscaler"))
    }
}

fn replicas_of(scale: &Scale) -> Result<u32, TargetError> {
    // The server leaves out a count of 0.
    let count = scale.spec.as_ref().and_then(|spec| spec.replicas.unwrap_or(0).try_into().ok());
    count.ok_or_else(|| failed("the answer has no replica count"))
}

/// A credentials plugin blocks the thread that runs it, so the deadline is kept from another.
struct Worker {
    /// Dropping it would wait for such a plugin.
    runtime: ManuallyDrop<Runtime>,
    timeout: Duration,
}

impl Worker {
    fn start(timeout: Duration) -> Result<Self, Failure> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(Failure::input)?;
        Ok(Self { runtime: ManuallyDrop::new(runtime), timeout })
    }

    fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Result<T, TargetError> {
        let (sender, outcome) = mpsc::channel();
        let task = self.runtime.spawn(async move { _ = sender.send(work.await) });
        let outcome = outcome.recv_timeout(self.timeout);
        task.abort();
        outcome.map_err(|_| failed(format_args!("no answer within {:?} (--target-timeout)", self.timeout)))
    }
}

fn failed(problem: impl std::fmt::Display) -> TargetError {
    TargetError::Failed(format!("Kubernetes: {problem}"))
}

fn describe(error: &kube::Error) -> String {
    let causes = || std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
    match error {
        kube::Error::Api(status) => format!("{} (HTTP {})", status.message, status.code),
        // That error quotes what a credentials plugin printed.
        _ if causes().any(<dyn Error>::is::<AuthError>) => {
            "the kubeconfig gave no credentials; if it names a plugin, try that by itself".into()
        }
        // The outer error says no more than `client error (Connect)`.
        kube::Error::Service(_) => redact::text(&causes().last().unwrap_or(error).to_string()),
        _ => redact::text(&error.to_string()),
    }
}

/// Unlike `Config::infer`, this does not turn to the pod's own cluster when a kubeconfig is broken.
async fn config() -> Result<Config, String> {
    match Config::from_kubeconfig(&KubeConfigOptions::default()).await {
        Ok(config) => Ok(config),
        Err(error @ (KubeconfigError::FindPath | KubeconfigError::ReadConfig(..)))
            if std::env::var_os("KUBECONFIG").is_none() =>
        {
            Config::incluster().map_err(|_| format!("{error}, and this is not a pod with a service account"))
        }
        // This error quotes the file, which holds secrets.
        Err(KubeconfigError::Parse(error)) => match error.location() {
            Some(place) => Err(format!("the kubeconfig is not valid at line {}", place.line())),
            None => Err("the kubeconfig is not valid".into()),
        },
        Err(error) => Err(error.to_string()),
    }
}

/// A kubeconfig can name a program that prints its credentials, in either of two ways.
fn withhold_from_plugins(config: &mut Config, variables: &[OsString]) {
    let names: Vec<String> = variables.iter().map(|name| name.to_string_lossy().into()).collect();
    if let Some(provider) = &mut config.auth_info.auth_provider {
        let dropped = provider.config.entry("cmd-drop-env".into()).or_default();
        *dropped = format!("{dropped} {}", names.join(" "));
    }
    if let Some(plugin) = &mut config.auth_info.exec {
        plugin.drop_env.get_or_insert_default().extend(names);
    }
}

/// A name goes into a URL's path as it is.
fn require_name(name: &str) -> Result<(), Failure> {
    let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|character| matches!(character, 'a'..='z' | '0'..='9' | '-' | '.'));
    if !is_name {
        return Err(Failure::input(format_args!("--kubernetes, --namespace: `{name}` is not a name in Kubernetes")));
    }
    Ok(())
}
