mod gpu;
mod harness;
mod install;
mod webhook;
