#!/usr/bin/env bash
# Builds for hosts older than this one, and packages the result. It needs zig and cargo-zigbuild.
#
#   release.sh OUTPUT_DIR x86_64|aarch64...
set -euo pipefail
here=$(realpath "$(dirname "$0")")
output=$(realpath -m "${1:?usage: $0 OUTPUT_DIR x86_64|aarch64...}")
shift
oldest_glibc=2.28
cd "$here/../.."

# The host's openssl.cnf is written for another version. The host's CA certificates are found without it.
export OPENSSL_CONFIG_DIR=/etc/zester/openssl
# OpenSSL's hot loops are in assembly.
export CFLAGS=-Os
# Only the packaged copy loses its symbols.
export CARGO_PROFILE_RELEASE_STRIP=none

for machine; do
  if [[ $machine != x86_64 && $machine != aarch64 ]]; then
    echo "There is no release for '$machine', only for x86_64 and aarch64." >&2
    exit 2
  fi
  target=$machine-unknown-linux-gnu
  [[ -d $(rustc --print target-libdir --target "$target") ]] || rustup target add "$target"
  cargo zigbuild --release --locked --target "$target.$oldest_glibc" --package zester --bin zester-call --features bundled-openssl
  "$here/package.sh" --glibc "$oldest_glibc" --megabytes 40 "${CARGO_TARGET_DIR:-target}/$target/release/zester-call" "$output"
done
