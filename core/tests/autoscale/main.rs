//! The autoscaler's decisions, one at a time and over a simulated hour.
#![cfg(test)]

mod decisions;
mod simulation;
