//! Damaged input is used or refused. It never causes a panic, a hang or a stack overflow.

mod exercise;
mod files;
mod responses;
