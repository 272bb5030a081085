//! Plans of migrations, and the state machine on a simulated broker. The live suite holds the same to real ones.
#![cfg(test)]

mod amqp;
mod broker;
mod clients;
mod duplicates;
mod kills;
mod management;
mod plans;
mod transactions;
