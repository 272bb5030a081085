//! The analysis crate through its public API.
#![cfg(test)]

mod amqp10;
mod budget;
mod cases;
mod diff;
mod explain;
mod federation;
mod gate;
mod graph;
mod joined;
mod key_sets;
mod loading;
mod model;
mod random;
mod rules;
mod sketch;
mod status;
mod stored;
mod support;
mod trace;
