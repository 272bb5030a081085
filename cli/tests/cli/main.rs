//! The binary, run as a user runs it, against files and loopback servers.
#![cfg(test)]

mod capture;
mod connection;
mod support;
