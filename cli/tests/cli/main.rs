//! The binary, run as a user runs it, against files and loopback servers.
#![cfg(test)]

mod access;
mod audit;
mod autoscale;
mod capture;
mod clusters;
mod completions;
mod connection;
mod diff;
mod disagreements;
mod expect;
mod export;
mod extremes;
mod gaps;
mod gate;
mod github;
mod graph;
mod kubernetes;
mod limits;
mod manual_links;
mod migrate;
mod mutation;
mod ownership;
mod part;
mod plan;
mod report;
mod review;
mod saved;
mod status;
mod support;
mod terraform;
mod threads;
mod trace;
