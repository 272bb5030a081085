//! `migrate`, with pika clients running.

mod bindings;
mod by_name;
mod cluster;
mod consumers;
mod duplicates;
mod killed;
mod messages;
mod plans;
mod scene;
