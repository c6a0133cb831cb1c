//! The plugin behaves as a part of kubectl would.

mod connection;
mod shell;
