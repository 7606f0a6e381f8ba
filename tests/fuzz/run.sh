#!/usr/bin/env bash
# Fuzzes each target in turn, or those named, and stops at the first finding. All that it makes is in target/fuzzing.
#
#   run.sh SECONDS_EACH [TARGET]...        FUZZ_FLAGS holds further flags for libFuzzer
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=$1
shift
(($#)) || set -- tests/fuzz/corpus/*
work=target/fuzzing

# Stable Rust has the coverage pass but no sanitizer. Naming the platform keeps the pass out of build scripts.
platform=$(rustc --print host-tuple)
coverage=(-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares})
RUSTFLAGS=${coverage[*]} cargo build --locked --profile fuzz --target "$platform" --target-dir $work \
  --package zester-fuzz --features libfuzzer-sys/link_libfuzzer

# The renderer's test cases name every filter, test and method, which no fuzzer would guess.
mkdir -p $work/{corpus/jinja,findings}
grep -hv '^\([=!#@]\|$\)' pkg/render/tests/render/cases/*.txt | split --lines=1 --suffix-length=3 - $work/corpus/jinja/case-

read -ra flags <<<"${FUZZ_FLAGS-}"
for name in "${@##*/}"; do
  mkdir -p "$work/corpus/$name"
  FUZZ_TARGET=$name "$work/$platform/fuzz/fuzzer" -max_total_time="$seconds" -max_len=2048 -timeout=20 -print_final_stats=1 \
    -artifact_prefix="$work/findings/$name-" "${flags[@]}" "$work/corpus/$name" "tests/fuzz/corpus/$name"
done
