export PATH := $(CURDIR)/target/tools/bin:$(PATH):/usr/sbin
export GITHUB_EXAMPLES := $(CURDIR)/target/tools/node_modules/@octokit/webhooks-examples/api.github.com/index.json
export HOOKRUN_PUBLISHED_VECTORS ?= $(CURDIR)/../shared/senders/published.json
PYTHON := sdk/python/.venv/bin/python
PYTHON_FILES := sdk/python examples/python tests/bench/speed/peers/drain.py

.PHONY: run test test-valkey lint advisories interop conformance browser libraries bench peers scale archive bench-keys bench-console faults-short faults hostile fuzz dist packages

# Start Hookrun with an example trigger, send it a signed delivery, and print each run.
run:
	@scripts/need redis curl openssl
	cargo build --locked
	@HOOKRUN_DATA_DIR=target/demo scripts/demo $(or $(CARGO_TARGET_DIR),target)/debug/hookrun

test:
	@scripts/need redis curl openssl ps
	cargo test --locked

# The tests that use a server, on the newest Valkey. One of them fails if it is given any other.
test-valkey:
	@scripts/need valkey curl openssl ps
	PATH="$(CURDIR)/target/tools/valkey-first:$$PATH" TEST_SERVER=valkey cargo test --locked --test integration

lint:
	@scripts/need buf shellcheck luacheck cargo-deny
	cargo fmt --all --check
	cargo clippy --locked --all-targets --all-features -- -D warnings
	buf lint proto
	cargo deny --locked --log-level error check licenses bans
	shellcheck scripts/* .ci/run deploy/image-root deploy/redis/start-redis
	luacheck --quiet --std ngx_lua --globals wrk init request done redis KEYS ARGV -- tests/bench/speed/*.lua tests/bench/speed/peers/*.lua

# The dependencies against RustSec's advisories, which it downloads.
advisories:
	@scripts/need cargo-deny
	cargo deny --locked --all-features check advisories

# The checks against outside tools and data, which are the ignored tests, and those of the libraries.
interop: conformance browser vendors
	@scripts/need redis grpcurl luacheck github-examples python npm postgres faketime
	@scripts/need prometheus rotel-agent helm docker-compose systemd-analyze nginx signature-libraries curl weed
	PATH="$$PATH:$$(echo /usr/lib/postgresql/*/bin | tr ' ' :)" cargo test --locked --lib --tests -- --ignored --skip conformance::

# The libraries: their linters and own tests, the suite that all three must pass, and each way of installing them.
conformance: peers
	@scripts/need redis openssl git
	$(PYTHON) -m ruff check --quiet $(PYTHON_FILES) --config sdk/python/pyproject.toml
	$(PYTHON) -m ruff format --check --quiet $(PYTHON_FILES) --config sdk/python/pyproject.toml
	$(PYTHON) -m mypy $(PYTHON_FILES) --exclude hatch_build --config-file sdk/python/pyproject.toml
	$(PYTHON) -m pytest --quiet sdk/python
	for package in sdk/typescript examples/node tests/bench/speed/peers; do npm run --silent --prefix $$package lint || exit; done
	npm test --silent --prefix sdk/typescript
	cargo build --locked --example conformance-worker
	cargo test --locked --test integration conformance:: -- --ignored --test-threads 4
	scripts/check-libraries $(or $(CARGO_TARGET_DIR),target)/debug/hookrun

# The console in a real Chromium. With SCREENSHOTS=DIR, it saves a picture of every page.
browser:
	@scripts/need redis curl openssl npm chromium
	cargo build --locked
	cd tests/browser && npm ci --silent --ignore-scripts && npm run --silent lint
	HOOKRUN=$(abspath $(or $(CARGO_TARGET_DIR),target))/debug/hookrun npm test --silent --prefix tests/browser

# The presets' vectors, verified by their vendors' own libraries.
.PHONY: vendors
vendors: VENDORS_PYTHON = target/tools/vendors/python/bin/python
vendors:
	@scripts/need vendor-libraries
	$(VENDORS_PYTHON) -m ruff check --quiet tests/vendors && $(VENDORS_PYTHON) -m ruff format --check --quiet tests/vendors
	$(VENDORS_PYTHON) -m pytest --quiet -p no:cacheprovider tests/vendors/test_pypi.py
	node --test --test-reporter=spec tests/vendors/npm.test.js

# An archive for this kind of machine, in target/dist.
dist:
	cargo build --locked --release
	scripts/dist target/release/hookrun target/dist

# Packs every crate, and tries both ways of installing. It builds for release, from what is committed.
packages: dist
	@scripts/need redis
	cargo package --locked --workspace
	scripts/check-packages

# Build the Python and TypeScript libraries, and the examples.
libraries:
	@scripts/need python npm
	scripts/build-libraries

# Hookrun and hand-made receivers in turns, and then every feature. Takes about forty minutes and 4 GB, and needs Debian or Ubuntu.
bench: peers
	@scripts/need redis wrk nginx-lua github-examples
	cargo bench --locked --bench speed

peers: libraries
	cd tests/bench/speed/peers && npm ci --silent --ignore-scripts && npm run --silent build

# A million runs' memory, the runbook's outage at full size, and 100,000 suspended runs. Takes a quarter of an hour.
scale:
	@scripts/need redis
	cargo bench --locked --bench scale

# Ten million events behind a small Redis, and searches of them. Takes half an hour and 10 GB; EVENTS=N scales it.
archive:
	@scripts/need redis wrk zstd jq github-examples
	cargo bench --locked --bench archive

# JWT triggers against the bare signature check, and beside a key server that never answers. Takes under a minute.
bench-keys:
	@scripts/need redis
	cargo bench --locked --bench keys

# Every page of the console with one trigger, and with 100,000 and a million runs. TRIGGERS=N and RUNS=N scale it.
bench-console:
	@scripts/need redis
	cargo bench --locked --bench console

# The fault suite's checker on broken histories, and a few faults on each topology and of the archive. SEED=N picks another seed.
faults-short:
	@scripts/need redis faketime curl weed ip
	cargo test --locked --test faults -- --test-threads 1 --nocapture

# Those, the times of a failover, and 20 million deliveries under 1,000 faults. Takes about an hour and 12 GB.
faults:
	@scripts/need redis faketime curl weed ip
	cargo test --locked --release --test faults -- --test-threads 1 --nocapture --include-ignored

# Good traffic beside slow, idle, huge and deaf clients, under a memory cap. Needs Linux.
hostile:
	@scripts/need redis
	cargo bench --locked --bench hostile

# Each fuzz target for ten minutes, or for a quick look `FUZZ_PROFILE=dev FUZZ_SECONDS=10`. Needs a C++ compiler.
fuzz:
	scripts/fuzz
