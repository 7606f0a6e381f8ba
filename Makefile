TOOLS := $(CURDIR)/target/tools
TEST_ENV := ZESTER_TEST_SALT=$(TOOLS)/salt/bin ZESTER_TEST_DEBS=$(TOOLS)/debs
# Disposable hosts are namespaces and overlays, which only root can make. Cargo itself runs as you.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
ASK_SUDO := $(if $(SUDO),echo 'This needs root to make its disposable hosts. Asking sudo.' && sudo -v,true)
AS_ROOT := --config 'target."cfg(unix)".runner = "$(strip $(SUDO) env $(TEST_ENV))"'

.PHONY: build test lint demo bench dist docs

build:
	@tests/tools/prepare.sh build
	cargo build --release --locked

test:
	@$(ASK_SUDO)
	@tests/tools/prepare.sh test
	cargo test --workspace --locked --no-fail-fast $(AS_ROOT) $(ARGS)

lint:
	cargo fmt --check
	cargo clippy --all-targets --locked -- -D warnings

demo:
	@$(ASK_SUDO)
	@tests/tools/prepare.sh demo
	cargo build --locked
	@$(SUDO) tests/demo.sh target/debug

bench: build
	@$(ASK_SUDO)
	@tests/tools/prepare.sh bench
	$(SUDO) tests/bench/run.sh target/release $(TOOLS)/salt/bin

dist: build
	cmd/dist/package.sh target/release dist

docs:
	ZESTER_WRITE_DOCS=1 cargo test --locked --test project reference
