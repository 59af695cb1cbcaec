# `make help` lists the goals.

LINT_VERSION := v2.15.0
LINT := bin/golangci-lint
NICE := nice -n 19
SEEDS := 1
# These run at full load, which the race detector would distort, and one stops a
# RocketMQ consumer in its own process, which the client does with a race.
NO_RACE := ^TestStack(Release|Model|Stall)

# Make would expand a $ in these on the way to the shell, which reads them from
# the environment and never as part of a command line.
override SCENARIO := $(value SCENARIO)
override TARGET := $(value TARGET)
override RATE := $(value RATE)
override DURATION := $(value DURATION)
override SEED := $(value SEED)
export SCENARIO TARGET RATE DURATION SEED

.PHONY: help load test build engine tools lint unit stack catalogue

help: ## List the goals
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile
	@echo
	@echo '  make load [SCENARIO=release] [TARGET=reference] [RATE=200] [DURATION=30s] [SEED=1]'
	@echo '  make catalogue [SEEDS=1]'
	@echo '  CHECKBACK_IMAGES=official|local picks the images; see docs/containers.md.'

load: ## Judge a service on a real RocketMQ and MySQL; results go to results/runs/
	@$(MAKE) --no-print-directory -j2 engine build
	@set -- --out "results/runs/$$(date -u +%Y%m%d-%H%M%S)-$$$$"; \
	[ -z "$$TARGET" ] || set -- "$$@" --target "$$TARGET"; \
	[ -z "$$RATE" ] || set -- "$$@" --rate "$$RATE"; \
	[ -z "$$DURATION" ] || set -- "$$@" --duration "$$DURATION"; \
	[ -z "$$SEED" ] || set -- "$$@" --seed "$$SEED"; \
	[ -z "$$SCENARIO" ] || set -- "$$@" -- "$$SCENARIO"; \
	exec bin/checkback run "$$@"

# The stack tests mostly wait, so the linter is built and run beside them.
test: ## Set up, then run unit, lint and stack
	@$(MAKE) --no-print-directory -j2 tools unit
	@$(MAKE) --no-print-directory -j2 lint stack

build: ## Build bin/checkback
	go build -o bin/checkback ./cmd/checkback

engine: ## Check for a Docker engine; as root on Debian, install and start one
	@scripts/engine.sh

tools: ## The engine, and what the tests need: Maven, a JDK and Chromium
	@scripts/engine.sh --for-tests
	@scripts/chromium.sh

lint: $(LINT) ## Run gofmt, go vet and golangci-lint, on tests too
	@files=$$(gofmt -l .) && [ -z "$$files" ] || { echo "gofmt would change: $$files"; exit 1; }
	$(NICE) go vet -tags stack ./...
	$(NICE) $(LINT) run ./...
	cd examples/go-module && $(NICE) go vet -tags stack ./... && $(NICE) ../../$(LINT) run ./...

unit: ## Run the unit and property tests with the race detector; needs no engine
	go test -race ./...

# One package at a time, because each starts its own stack.
stack: tools ## Run the tests that start containers
	go test -race -tags stack -p 1 -count 1 -timeout 15m -run '^TestStack' -skip '$(NO_RACE)' \
		$$(grep -rl --include '*_test.go' '^func TestStack' . | sed 's|/[^/]*$$||' | sort -u)
	go test -tags stack -count 1 -timeout 15m -run '$(NO_RACE)' ./cmd/checkback
	cd examples/go-module && go test -tags stack -count 1 ./...

catalogue: tools ## Check every documented verdict on the real stack; about 45 minutes a seed
	go test -tags stack -count 1 -timeout 0 -v -run '^TestCatalogue' ./cmd/checkback -seeds $(SEEDS)

$(LINT): $(LINT)-$(LINT_VERSION)
	ln -sf $(<F) $@

$(LINT)-$(LINT_VERSION):
	GOBIN="$(CURDIR)/bin/lint" $(NICE) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/lint/golangci-lint $@ && rmdir bin/lint
