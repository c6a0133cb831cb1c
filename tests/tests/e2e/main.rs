mod gpu;
mod habits;
mod harness;
mod install;
mod manual;
mod plugin;
mod stored;
mod webhook;
