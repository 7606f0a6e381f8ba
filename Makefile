TOOLS := $(CURDIR)/target/tools
# Many tests wait for a daemon or a timeout, so more of them than cores run at once.
RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc) + 2)))
TEST_ENV := RUST_TEST_THREADS=$(RUST_TEST_THREADS) ZESTER_TEST_SALT=$(TOOLS)/salt/bin ZESTER_TEST_DEBS=$(TOOLS)/debs INSTA_WORKSPACE_ROOT=$(CURDIR)
# Disposable hosts are namespaces and overlays, which only root can make. Cargo itself runs as you.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
ASK_SUDO := $(if $(SUDO),echo 'This needs root to make its disposable hosts. Asking sudo.' && sudo -v,true)
AS_ROOT := --config 'target."cfg(unix)".runner = "$(strip $(SUDO) env $(TEST_ENV))"'
# No test in pkg/ needs root.
CRATE_SUITES := $(notdir $(patsubst %/main.rs,%,$(wildcard pkg/*/tests/*/main.rs)) $(basename $(wildcard pkg/*/tests/*.rs)))
DENY := PATH="$$PATH:$(TOOLS)/deny/bin" cargo deny --locked check
FUZZ_SECONDS := 600
DIST_ARCH := x86_64 aarch64

.PHONY: build check test lint deny advisories fuzz demo bench hot-code dist docs snapshots

build:
	@tests/tools/prepare.sh build
	cargo build --release --locked

check:
	cargo test --workspace --locked --no-fail-fast --lib $(addprefix --test=,$(CRATE_SUITES) messages master project) \
	  -- --quiet $(addprefix --skip=,hosted:: salt_minions:: examples:: package:: installed_salt)
	cargo test --workspace --locked --doc -- --quiet

test:
	@$(ASK_SUDO)
	@tests/tools/prepare.sh test
	cargo test --workspace --locked --no-fail-fast $(AS_ROOT) $(ARGS)

lint:
	@tests/tools/prepare.sh lint
	cd pkg/python && PATH="$(TOOLS)/lint/bin:$$PATH" && ruff format --check && ruff check && mypy
	cd tests && PATH="$(TOOLS)/lint/bin:$$PATH" && ruff format --check && ruff check
	cargo fmt --check
	cargo clippy --all-targets --features libfuzzer-sys --locked -- -D warnings

deny:
	@tests/tools/prepare.sh deny
	$(DENY) licenses bans sources

advisories:
	@tests/tools/prepare.sh deny
	$(DENY) advisories

fuzz:
	@tests/tools/prepare.sh fuzz
	tests/fuzz/run.sh $(FUZZ_SECONDS) $(ARGS)

demo:
	@$(ASK_SUDO)
	@tests/tools/prepare.sh demo
	cargo build --locked
	@$(SUDO) tests/demo.sh target/debug

bench: build
	@$(ASK_SUDO)
	@tests/tools/prepare.sh bench
	$(SUDO) tests/bench/remote.sh target/release $(TOOLS)/salt/bin
	$(SUDO) tests/bench/run.sh target/release $(TOOLS)/salt/bin
	$(SUDO) tests/bench/safety.sh target/release $(TOOLS)/debs
	$(SUDO) tests/bench/master.sh target/release $(TOOLS)/salt/bin
	$(SUDO) tests/bench/ssh.sh target/release $(TOOLS)/salt/bin $(TOOLS)/debs/sshd

hot-code: build
	@$(ASK_SUDO)
	@tests/tools/prepare.sh hot-code
	$(SUDO) tests/bench/hot-code.sh target/release >target/hot-code.txt
	mv target/hot-code.txt cmd/

dist:
	@tests/tools/prepare.sh dist
	PATH="$(TOOLS)/cross/bin:$$PATH" cmd/dist/release.sh dist $(DIST_ARCH)

docs:
	[ ! -e $(TOOLS)/salt ] || $(TOOLS)/salt/bin/python tests/project/salt_functions.py >tests/project/salt_functions.txt
	ZESTER_WRITE_DOCS=1 cargo test --locked --test project reference

snapshots:
	INSTA_UPDATE=always cargo test --workspace --locked --test messages
