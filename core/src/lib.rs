//! The RabbitMQ management API as requests, responses and workflows, with no I/O, runtime or clock.
//!
//! Most programs depend on the `lagomorph` crate, which re-exports this one and adds transports.
//!
//! Three types carry everything. A [`Client`] knows a broker, and each of its methods returns a [`Call`]: work that has
//! not started. A call is a [`Flow`](flow::Flow), a state machine that asks for requests to be sent and is handed their
//! responses. Retries, paging and decoding happen inside it. Here the program plays the broker itself:
//!
//! ```
//! use lagomorph_core::flow::{Input, Step};
//! use lagomorph_core::transport::Response;
//! use lagomorph_core::{Client, Config, Credentials};
//!
//! let config = Config::new("http://localhost:15672", Credentials::password("guest", "guest"))?;
//! let no_transport = ();
//! let client = Client::new(config, no_transport, 7);
//!
//! let call = client.vhost("billing").queues().get("invoices");
//! let mut flow = call.into_flow();
//!
//! let Step::Send(request) = flow.resume(Input::Start) else { panic!("a request comes first") };
//! assert_eq!(request.route, "queues/billing/invoices");
//!
//! let response = Response::new(r#"{"name": "invoices", "messages": 3}"#.into());
//! let Step::Done(queue) = flow.resume(Input::Response(Ok(response))) else { panic!("one response is enough") };
//! assert_eq!(queue?.messages, Some(3));
//! # Ok::<(), lagomorph_core::Error>(())
//! ```
//!
//! A transport is that loop, written once for a runtime. So any call runs in one of three ways:
//!
//! | To run it | Write | The transport is |
//! |---|---|---|
//! | on this thread | `.call()` | a [`BlockingTransport`](transport::BlockingTransport) |
//! | on an executor | `.await` | an [`AsyncTransport`](transport::AsyncTransport) |
//! | in your own event loop | `.into_flow()` | you: see [`flow`] |

pub mod api;
pub mod autoscale;
pub mod capture;
pub mod dead_letter;
pub mod declare;
pub mod error;
pub mod flow;
pub mod intervene;
pub mod migrate;
pub mod model;
pub mod provision;
pub mod redact;
pub mod replay;
pub mod rules;
pub mod status;
pub mod stored;
pub mod table;
pub mod text;
pub mod transport;
pub mod usage;
pub mod watch;

mod call;
mod client;
mod config;
mod credentials;
mod decode;
mod listing;
mod lock;
mod name_pattern;
mod names;
mod operation;
mod retry;
mod secret;
mod send;
mod version;

pub use capture::Capture;
pub use client::{Call, Client};
pub use config::{Config, DeclareMode};
pub use credentials::{ClientCertificate, Credentials};
pub use error::{Error, Result};
pub use listing::{Listing, Page, Reach};
pub use name_pattern::NamePattern;
pub use names::Names;
pub use operation::Operation;
pub use retry::RetryPolicy;
pub use secret::Secret;
pub use version::{InvalidVersion, Version};
