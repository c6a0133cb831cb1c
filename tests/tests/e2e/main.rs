mod harness;
mod webhook;
