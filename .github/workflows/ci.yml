name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade test builds the last release.
          fetch-depth: 0
      - name: Install the oldest supported Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      # As root, because the tests start a kubelet. Root's home is not where rustup keeps the toolchain.
      - name: Run the checks
        run: |
          sudo git config --system --add safe.directory '*'
          sudo env "PATH=$PATH" "RUSTUP_HOME=$(rustup show home)" CI=true .ci/run
