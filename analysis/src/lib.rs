//! Where every message goes in a RabbitMQ topology. It needs no broker, runtime or clock.
//!
//! A [`Topology`] is a broker's exchanges and queues with every route between them. It is read from definitions, as
//! people write and export them, or from a capture. Then it answers questions:
//!
//! - What is wrong? An [`Audit`] lists findings, and backs each with a message that shows it.
//! - Where does this message end up? A [`Trace`] follows one [`Publish`].
//!
//! ```
//! use lagomorph_analysis::{AuditOptions, LossReason, Topology};
//!
//! let topology = Topology::parse(
//!     "exchanges: [{name: dlx, type: direct}]\n\
//!      queues: [{name: orders, arguments: {x-dead-letter-exchange: dlx}}]",
//! )?;
//!
//! let audit = topology.audit(&AuditOptions::default());
//! let finding = &audit.findings[0];
//! assert_eq!(finding.rule, "dead-letter-unroutable");
//!
//! let trace = topology.trace(finding.witness.as_ref().unwrap())?;
//! assert_eq!(trace.drops[0].reason, LossReason::Unroutable);
//! # Ok::<(), lagomorph_core::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Read several sources, or say what they leave out | [`Loader`] |
//! | Follow messages from one cluster to another | [`Topology::join`] |
//! | Learn who gives a queue each setting, and which keys reach it | [`Explainer`] |
//! | Route a whole [`KeySet`] at once | [`Topology::deliveries`] |
//! | See what a change, or a plan, does to messages | [`Topology::diff`], [`Loader::review`] |
//! | Learn what is wrong with a running broker now | [`Status`] |
//! | Learn who can reach a queue, or why the broker refuses a user | [`Topology::access_to`], [`Topology::permits`] |
//! | Hold a topology to contracts in CI | [`Gate`] |

pub mod access;

mod audit;
mod budget;
mod clusters;
mod dialect;
mod diff;
mod evidence;
mod explain;
mod facts;
mod fix;
mod flow;
mod gate;
mod graph;
mod id_map;
mod input;
mod kept_source;
mod keys;
mod live;
mod packed;
mod read;
mod recovery;
mod remark;
mod review;
mod routing;
mod scope;
mod settings;
mod source;
mod text;
mod threads;
mod topology;
mod trace;

pub use audit::{
    Audit, AuditOptions, Baseline, Finding, Hidden, HiddenBy, NextStep, Rule, Severity, Skipped, Status, Work,
};
pub use clusters::Clusters;
pub use diff::{Diff, Effect, EffectKind, Tolerance};
pub use evidence::Evidence;
pub use explain::{
    Arrival, DeadLetters, Explainer, Explanation, Loser, Outlook, PassedOver, PolicyChoice, Setter, Setting,
};
pub use fix::{Edit, Fix};
pub use flow::Deliveries;
pub use gate::{ClusterSettings, Contract, Gate, Verdict};
pub use graph::{Cycles, Graph, GraphEdge, GraphNode, Route, RouteKind};
pub use keys::{Example, KeySet};
pub use lagomorph_core::Version;
pub use lagomorph_core::error::{Position, TopologyError, TopologyErrorKind};
pub use lagomorph_core::model::{Gap, Subject, SubjectKind};
pub use live::Summary;
pub use read::locate::{Excerpt, Location};
pub use read::{Loader, Manifests, StandIn};
pub use recovery::Recovery;
pub use scope::Census;
pub use settings::QueueKind;
pub use source::Source;
pub use topology::{Exchange, Fanout, NamedCluster, Queue, Replicas, Topology};
pub use trace::{
    Branch, Cause, Copies, End, Expectation, Hop, Loss, LossReason, Publish, QueueName, Remedy, Trace, Tracer,
};
