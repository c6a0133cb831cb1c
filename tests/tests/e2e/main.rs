mod gpu;
mod harness;
mod install;
mod webhook;
mod habits;
mod manual;
mod stored;
