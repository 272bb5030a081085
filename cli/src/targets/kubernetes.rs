//! The scale subresource of a Deployment or a StatefulSet.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::autoscaling::v1::Scale;
use kube::api::{Api, ApiResource, DynamicObject, PostParams};
use kube::config::{KubeConfigOptions, KubeconfigError};
use kube::{Client, Config};
use lagomorph::autoscale::{Target, TargetError};
use lagomorph::redact;
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};

use crate::failure::Failure;

/// A rollout's status changes the version too, so a conflict need not mean a new count.
const ATTEMPTS: usize = 5;

pub struct Workload {
    api: Api<DynamicObject>,
    name: String,
    timeout: Duration,
    runtime: Runtime,
}

impl Workload {
    pub fn open(workload: &str, namespace: Option<&str>, timeout: Duration) -> Result<Self, Failure> {
        let (kind, name) = workload.split_once('/').unwrap_or_default();
        let resource = match kind.to_lowercase().trim_end_matches(".apps") {
            "deployment" | "deployments" | "deploy" => ApiResource::erase::<Deployment>(&()),
            "statefulset" | "statefulsets" | "sts" => ApiResource::erase::<StatefulSet>(&()),
            _ => return Err(Failure::input("--kubernetes takes deployment/NAME or statefulset/NAME")),
        };
        // Both go into a path as they are.
        if let Some(bad) = [name].into_iter().chain(namespace).find(|name| !is_name(name)) {
            return Err(Failure::input(format_args!("--kubernetes, --namespace: `{bad}` is not a name in Kubernetes")));
        }
        // The worker notices connections that the server closes between two ticks.
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(Failure::input)?;
        let client = runtime.block_on(async { Client::try_from(config().await?).map_err(|error| error.to_string()) });
        let client = client.map_err(|problem| Failure::input(format_args!("--kubernetes: {}", redact::text(&problem))))?;
        let api = Api::namespaced_with(client.clone(), namespace.unwrap_or(client.default_namespace()), &resource);
        Ok(Self { api, name: name.into(), timeout, runtime })
    }

    fn request<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, TargetError> {
        let problem = match self.runtime.block_on(async { tokio::time::timeout(self.timeout, request).await }) {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(status))) => format!("{} (HTTP {})", status.message, status.code),
            // This error quotes what a credentials plugin printed.
            Ok(Err(kube::Error::Auth(_))) => "the kubeconfig's credentials could not be obtained".into(),
            Ok(Err(error)) => redact::text(&error.to_string()).to_string(),
            Err(_) => format!("no answer within {:?} (--target-timeout)", self.timeout),
        };
        Err(TargetError::Failed(format!("Kubernetes: {problem}")))
    }

    fn read(&self) -> Result<(Scale, u32), TargetError> {
        let scale = self.request(self.api.get_scale(&self.name))?;
        // The server leaves out a count of 0.
        let count = scale.spec.as_ref().and_then(|spec| spec.replicas.unwrap_or(0).try_into().ok());
        Ok((scale, count.ok_or(TargetError::Failed("Kubernetes: the answer has no replica count".into()))?))
    }
}

impl Target for Workload {
    fn replicas(&mut self) -> Result<u32, TargetError> {
        Ok(self.read()?.1)
    }

    fn scale(&mut self, from: u32, to: u32) -> Result<(), TargetError> {
        for _ in 0..ATTEMPTS {
            let (mut scale, count) = self.read()?;
            if count != from {
                return Err(TargetError::Changed(count));
            }
            scale.spec.get_or_insert_default().replicas = Some(to.try_into().unwrap_or(i32::MAX));
            // It carries the version that was read, so the server refuses it after any other write.
            let is_written = self.request(async {
                match self.api.replace_scale(&self.name, &PostParams::default(), &scale).await {
                    Err(kube::Error::Api(status)) if status.is_conflict() => Ok(false),
                    outcome => outcome.map(|_| true),
                }
            })?;
            if is_written {
                return Ok(());
            }
        }
        Err(TargetError::Failed("Kubernetes: the object kept changing".into()))
    }
}

/// Unlike `Config::infer`, this does not turn to the pod's own cluster when a kubeconfig is broken.
async fn config() -> Result<Config, String> {
    match Config::from_kubeconfig(&KubeConfigOptions::default()).await {
        Ok(config) => Ok(config),
        Err(error @ (KubeconfigError::FindPath | KubeconfigError::ReadConfig(..))) if std::env::var_os("KUBECONFIG").is_none() => {
            Config::incluster().map_err(|_| format!("{error}, and this is not a pod with a service account"))
        }
        // This error quotes the file, which holds secrets.
        Err(KubeconfigError::Parse(error)) => {
            Err(format!("the kubeconfig is not valid{}", error.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default()))
        }
        Err(error) => Err(error.to_string()),
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|own| own.is_ascii_lowercase() || own.is_ascii_digit() || matches!(own, '-' | '.'))
}
