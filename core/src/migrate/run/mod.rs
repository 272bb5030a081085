//! The state machine. Each phase is a method of [`state::Run`] that names the next one.
//!
//! The record is saved before each phase, and every change in a phase can be repeated. So a run that finds a record
//! simply begins that phase again. A run that is refused or aborted goes back, by the same phases where it can:
//!
//! | Phase | Forward, in | Going back |
//! |---|---|---|
//! | Preparing | `prepare` | On to Cleaning |
//! | Diverting | `gate` | On to Reopening, since nothing is held yet |
//! | Draining | `drain` | Moves out the rest, to keep the order, and goes on to Refilling |
//! | Swapping | `swap` | Declares the old queue if there is none. If the new one exists, it turns forward again |
//! | Refilling, Reopening | `refill` | The same, into the old queue |
//! | Cleaning | `clean` | The same |

mod census;
mod clean;
mod courier;
mod drain;
mod emptying;
mod evict;
mod fencing;
mod gate;
mod locks;
mod machine;
mod nodes;
mod prepare;
mod rebinding;
mod refill;
mod relay;
mod room;
mod spelling;
mod start;
mod state;
mod swap;
mod tap;
mod transactions;

pub use state::Report;
