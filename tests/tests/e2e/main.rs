mod gpu;
mod harness;
mod install;
mod plugin;
mod webhook;
mod habits;
mod manual;
mod stored;
