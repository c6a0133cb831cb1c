mod harness;
mod install;
mod webhook;
