//! One vhost. `state` has all that it holds, and each other file some of the requests that change that.

mod channels;
mod consuming;
mod contents;
mod exchanges;
mod policies;
mod publishing;
mod queues;
mod state;
#[cfg(test)]
mod tests;
mod time;

pub use contents::Contents;
pub use state::{Lifeline, Vhost};
