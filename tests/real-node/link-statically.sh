#!/bin/sh
# Cargo's wrapper around rustc for the workspace's crates. The flag is the Dockerfile's, and as
# there it goes to the last crate alone.
if [ "${CARGO_BIN_NAME:-}" = reserve-webhook ]; then
  exec "$@" -C target-feature=+crt-static
fi
exec "$@"
