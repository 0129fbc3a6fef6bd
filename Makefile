VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X github.com/merge-arbiter/arbiterd/internal/buildinfo.Version=$(VERSION)
SOAK_DURATION ?= 10m

# Every build has the same flags, those that tests start too, so that each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

.PHONY: build test test-race test-mutants test-exhaustive test-python test-temporal test-gateway test-compat test-docs test-failover test-deploy test-image soak demo bench bench-gateway bench-temporal lint generate

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# Many tests build the daemon. Compiling it first keeps them from all doing so at once.
test:
	go build ./cmd/...
	go test ./...

test-race: export CGO_ENABLED := 1
test-race: export GOFLAGS += -race
# Otherwise each daemon that a test stops would wait a second before it exits.
test-race: export GORACE := atexit_sleep_ms=0
test-race:
	go build ./cmd/...
	go test ./client ./cmd/arbiterd ./internal/config/... ./internal/decisionlog/... ./internal/memory ./internal/metrics ./internal/store ./internal/server/... ./test/gateway

test-python:
	python/check

test-temporal:
	python/check-temporal

test-gateway:
	test/agents/check
	go test -count 1 -tags agents -run Valkey ./internal/store ./test/gateway
	test/browser/check

test-compat:
	go test -count 1 -tags compat ./test/compat

test-docs:
	go test -count 1 -timeout 20m -tags manual ./test/manual

test-exhaustive:
	go test -v -timeout 2h ./test/exhaustive -whole

test-mutants:
	go test -count 1 -tags mutation ./test/mutation

test-deploy: build
	deploy/test/check

test-image: build
	deploy/test/check-image

test-failover:
	client/test-failover

soak: build
	go run ./test/soak --duration $(SOAK_DURATION)

demo: build
	@go run ./examples/demo --daemon bin/arbiterd

bench: build
	go run ./bench $(BENCHFLAGS)

LITELLM_VERSION := 1.108.22
LITELLM := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/arbiterd/litellm-$(LITELLM_VERSION)

bench-gateway: build $(LITELLM)/bin/litellm
	go run ./bench --only gateway --litellm $(LITELLM)/bin/litellm $(BENCHFLAGS)

$(LITELLM)/bin/litellm:
	python3 -m venv $(LITELLM)
	$(LITELLM)/bin/pip install --quiet 'litellm[proxy]==$(LITELLM_VERSION)'

bench-temporal: build
	PYTHONPATH=python/src:python/tests $$(python/environment)/bin/python python/tests/temporal/benchmark.py bin/arbiterd

# The linter's cache holds absolute paths, so one that two checkouts share reports findings that neither has.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint:
	go vet ./...
	scripts/tool golangci-lint run
	cd deploy/test && ../../scripts/tool golangci-lint run
	scripts/tool buf lint

generate:
	scripts/tool buf generate
	go run ./scripts/openapi <bin/openapi/arbiter/v1/arbiter.swagger.json >docs/openapi.json
