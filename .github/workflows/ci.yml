# Runs .ci/run on a public forge. It also checks the dependencies' advisories, which needs the internet.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    # An advisory can appear with no change here.
    - cron: '17 4 * * 1'

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the minimum Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      - name: Lint and test
        run: .ci/run
      - name: Check advisories
        if: ${{ !cancelled() }}
        run: make advisories
