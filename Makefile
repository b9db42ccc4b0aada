GOLANGCI_LINT_VERSION := v2.15.0
CONTROLLER_GEN_VERSION := v0.23.0
PROMETHEUS ?= prometheus
CHROMIUM ?= $(or $(shell command -v chromium || command -v chromium-browser || command -v google-chrome),chromium)
FUZZTIME ?= 1m
SKEW_VERSIONS := 1.32.3 1.34.3
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rollcall
HELM_VERSION ?= 4.2.0
HELM = $(CACHE)/helm-$(HELM_VERSION)/bin/helm
HELM3 = $(CACHE)/helm-3.19.0/bin/helm
DIST ?= dist
LAST_RELEASE := $(shell sed -n 's/.*The last release is the commit `\([0-9a-f]*\)`.*/\1/p' docs/compatibility.md)
RELEASED := $(CACHE)/release-$(LAST_RELEASE)
REAL_KUBERNETES := $(CACHE)/kubernetes-1.34.3

# Kubernetes learns its own version from the linker. Debug information would only slow the link.
KUBERNETES_VERSION := $(shell awk '$$1 == "k8s.io/kubernetes" { print $$2 }' sandbox/go.mod)
VERSION_PACKAGES := k8s.io/component-base/version k8s.io/client-go/pkg/version
SANDBOX_LDFLAGS := -s -w $(foreach p,$(VERSION_PACKAGES),-X $(p).gitVersion=$(KUBERNETES_VERSION) \
	-X $(p).gitMajor=1 -X $(p).gitMinor=$(word 2,$(subst ., ,$(KUBERNETES_VERSION))))

# kustomize's loader of Go plugins, which rollcall never runs, would keep the linker from dropping unused code.
TAGS := kustomize_disable_go_plugin_support

# The end-to-end tests run built binaries, which the test cache does not see.
GO_TEST := go test -count=1 -timeout=30m

# Each of the planner's simulations runs on one goroutine, so the race detector would only make it ten times slower.
PLANNER := internal/plan

.PHONY: help build demo test simulate simulate-harm bench soak conformance test-skew test-chart lint vet generate check-generated test-crashes test-prometheus fuzz FORCE
.PHONY: cluster sample blast-radius test-browser picture chaos dist test-dist test-real test-owners

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: bin/rollcall bin/kubectl-rollcall bin/kubectl_complete-rollcall bin/rollcall-sandbox bin/kubectl ## Build rollcall, the sandbox and kubectl into bin/

bin/rollcall: FORCE
	go build -tags $(TAGS) -o $@ ./cmd/rollcall

bin/rollcall-sandbox: FORCE
	@test -e $@ || echo "Building Kubernetes. The first time, this takes about 12 minutes on 2 cores." >&2
	@go -C sandbox build -ldflags '$(SANDBOX_LDFLAGS)' -o ../$@ ./cmd/rollcall-sandbox

bin/kubectl: | bin/rollcall-sandbox
	ln -sf rollcall-sandbox $@

bin/kubectl-rollcall bin/kubectl_complete-rollcall: | bin/rollcall
	ln -sf rollcall $@

demo: build ## Show rollcall at work on a local cluster, and leave that up (EXIT=1: remove it at the end)
	@demo/run $(if $(EXIT),--exit)

cluster: build ## Run an empty practice cluster on which the chart can be installed, until Ctrl-C
	@bin/rollcall-sandbox up --nodes 12 --stock --rollcall bin/rollcall

sample: build ## Take examples/sample anew from a sandbox
	@demo/sample

blast-radius: build ## Measure what eight mistakes cost on 120 nodes, without rollcall and with it
	$(GO_TEST) -v ./test/blast -args -measure

test: build ## Run the unit and end-to-end tests
	$(GO_TEST) -race $$(go list ./... | grep -v '/$(PLANNER)$$')
	$(GO_TEST) ./$(PLANNER)
	cd packaging && $(GO_TEST) ./...
	cd sandbox && $(GO_TEST) -vet=off $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v /conformance)

simulate: ## Put the planner through 10,000 random histories of each kind
	$(GO_TEST) -timeout=0 ./internal/plan -run RandomHistories -histories 10000

simulate-harm: ## Count the false alarms and misses of gates.workloads on modelled clusters
	$(GO_TEST) -timeout=0 -v ./internal/plan -run NoisyClusters -releases 1000

bench: build $(KUBERNETES:%=$(CACHE)/kubernetes-%/.installed) ## Compare rollcall's cost with stock's, on Linux (NODES=500,5000; BENCH=Alone|Crowded|Many|Guarded|Group|NewCluster; ONLY=CONTENDERS; KUBERNETES=1.34.3; PROFILES=DIR)
	cd test/bench && $(KUBERNETES:%=ROLLCALL_KUBERNETES_BINARIES="$(CACHE)/kubernetes-%/bin") go test -run '^$$' -bench '$(or $(BENCH),.)' -benchtime=1x -timeout=0 \
		-args -nodes=$(NODES) -contenders=$(ONLY) -profiles=$(abspath $(PROFILES))

soak: build ## Churn a cluster in each mode, and check that memory and goroutines stay flat (LENGTH=20m)
	go test -count=1 -timeout=0 -v ./test/soak -args -soak=$(or $(LENGTH),20m)

conformance: bin/rollcall-sandbox $(if $(STOCK),,bin/rollcall) ## Run Kubernetes' 11 DaemonSet specs against rollcall (STOCK=1: against stock)
	cd sandbox/conformance && $(GO_TEST) -vet=off -ldflags '$(SANDBOX_LDFLAGS)' $(if $(STOCK),-args -stock)

test-skew: build $(SKEW_VERSIONS:%=$(CACHE)/kubernetes-%/.installed) ## Run the handover, CRD and guard tests on older Kubernetes releases (needs micromamba)
	@set -ex; for version in $(SKEW_VERSIONS); do \
		ROLLCALL_KUBERNETES_BINARIES="$(CACHE)/kubernetes-$$version/bin" $(GO_TEST) -race ./test/e2e/handover/...; \
		ROLLCALL_KUBERNETES_BINARIES="$(CACHE)/kubernetes-$$version/bin" $(GO_TEST) -race -run TestCRD ./test/e2e/rollout; \
		ROLLCALL_KUBERNETES_BINARIES="$(CACHE)/kubernetes-$$version/bin" $(GO_TEST) -race -run 'TestOneInstall|TestRepair' ./test/e2e/guard; \
	done

$(CACHE)/kubernetes-%/.installed:
	@command -v micromamba >/dev/null || { echo "micromamba is needed to fetch Kubernetes $* from conda-forge: install it and put it on PATH" >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(@D)" --override-channels --channel conda-forge kubernetes-server=$* kubernetes-client=$*
	touch "$@"

$(CACHE)/helm-%/bin/helm:
	@command -v micromamba >/dev/null || { echo "micromamba is needed to fetch Helm $* from conda-forge: install it and put it on PATH, or give HELM=FILE" >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(CACHE)/helm-$*" --override-channels --channel conda-forge kubernetes-helm=$*

$(RELEASED)/bin/rollcall:
	@git cat-file -e $(LAST_RELEASE) || { echo "this clone lacks the last release, $(LAST_RELEASE): run git fetch --unshallow" >&2; exit 1; }
	mkdir -p "$(RELEASED)" && git archive $(LAST_RELEASE) | tar -x -C "$(RELEASED)"
	go -C "$(RELEASED)" build -buildvcs=false -o bin/rollcall ./cmd/rollcall

test-chart: export ROLLCALL_RELEASE = $(RELEASED)
test-chart: build $(HELM) $(RELEASED)/bin/rollcall ## Install the chart with real Helm, run the runbooks, and upgrade from the last release (needs micromamba, or HELM=FILE)
	$(GO_TEST) -run LastRelease ./test/manual
	ROLLCALL_HELM_BINARY="$(abspath $(HELM))" $(GO_TEST) -parallel 4 ./test/e2e/chart
	ROLLCALL_HELM_BINARY="$(abspath $(HELM))" $(GO_TEST) -run Mode/helm ./test/e2e/config

test-owners: build $(HELM) $(HELM3) ## Run Helm 3 and 4, and Flux's and Argo CD's libraries, on guarded DaemonSets (needs micromamba, or HELM=FILE HELM3=FILE)
	cd test/owners && ROLLCALL_HELM_BINARY="$(abspath $(HELM))" ROLLCALL_HELM3_BINARY="$(abspath $(HELM3))" $(GO_TEST) -vet=off -parallel 12

chaos: export ROLLCALL_RELEASE = $(RELEASED)
chaos: build $(RELEASED)/bin/rollcall ## Put rollouts through seeded faults (SEED=FIRST, SEEDS=COUNT, TOGETHER=SEEDS ON A SANDBOX AT ONCE, ONLY=PROFILE)
	$(GO_TEST) -timeout=0 -v -run TestChaos ./test/chaos -args -seed=$(or $(SEED),1) -seeds=$(or $(SEEDS),18) -together=$(or $(TOGETHER),12) -only='$(ONLY)'

test-crashes: build ## Kill the controller during a 1,000-node rollout, and check the deletion record (SEED=N)
	$(GO_TEST) -v -run KilledControllers ./test/e2e/ledger -args -fleet=1000 -seed=$(or $(SEED),1)

test-prometheus: build ## Check the gate, metrics and alerts with a real Prometheus and the promtool beside it (on PATH, or PROMETHEUS=FILE)
	@command -v "$(PROMETHEUS)" >/dev/null || { echo "$(PROMETHEUS) was not found: install Prometheus, or give its path in PROMETHEUS" >&2; exit 1; }
	ROLLCALL_PROMETHEUS_BINARY="$$(realpath "$$(command -v "$(PROMETHEUS)")")" $(GO_TEST) -race -run RealPrometheus ./test/e2e/rollout
	ROLLCALL_PROMTOOL_BINARY="$$(dirname "$$(realpath "$$(command -v "$(PROMETHEUS)")")")/promtool" $(GO_TEST) -race -run 'Alerts|Metrics' ./test/e2e/operate

WITH_CHROMIUM = command -v "$(CHROMIUM)" >/dev/null || { echo "$(CHROMIUM) was not found: install Chromium, or give its path in CHROMIUM" >&2; exit 1; }; \
	ROLLCALL_CHROMIUM_BINARY="$$(command -v "$(CHROMIUM)")"

test-browser: build ## Test the dashboard in headless Chromium (on PATH, or CHROMIUM=FILE)
	@$(WITH_CHROMIUM) $(GO_TEST) -run Browser ./test/e2e/dashboard

picture: build ## Take the README's picture of a rollout anew (needs Chromium)
	@$(WITH_CHROMIUM) $(GO_TEST) -run Picture ./test/e2e/dashboard -args -picture="$(CURDIR)/docs/images/rollout.png"

# Go's default of a minute for minimizing each new input would use up the time.
fuzz: ## Run each fuzz target for FUZZTIME (1m)
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' internal); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			echo "$$target"; go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x ./$$(dirname $$file); \
		done; \
	done

dist: ## Build the archives, krew manifest, chart and image into dist/ (PLATFORMS="linux/amd64 ...", BASE_URL=URL)
	@go -C packaging run . -out "$(abspath $(DIST))" -platforms "$(PLATFORMS)" -base-url "$(BASE_URL)"

test-dist: dist bin/rollcall-sandbox ## Check what make dist builds, and run it and go install's binary (PLATFORMS must have this one)
	ROLLCALL_DIST="$(abspath $(DIST))" $(GO_TEST) ./test/e2e/dist

test-real: export ROLLCALL_REAL = 1
test-real: export ROLLCALL_KUBERNETES_BINARIES = $(REAL_KUBERNETES)/bin
test-real: $(REAL_KUBERNETES)/.installed $(HELM) ## Run the chart and image on a real kubelet and containerd (Linux, root)
	@test "$$(go env GOHOSTOS)" = linux || { echo "a kubelet needs Linux" >&2; exit 1; }
	$(GO_TEST) -run Requirements ./test/real
	$(MAKE) build dist DIST=bin/dist PLATFORMS=linux/$$(go env GOHOSTARCH)
	ROLLCALL_DIST="$(CURDIR)/bin/dist" ROLLCALL_HELM_BINARY="$(abspath $(HELM))" $(GO_TEST) -v ./test/real

generate: bin/.controller-gen-$(CONTROLLER_GEN_VERSION) ## Generate the CRDs and deep-copy code from api/, and docs/reference
	bin/controller-gen object paths=./api/... crd output:crd:dir=deploy/chart/crds
	go run ./internal/cli/reference

check-generated: generate ## Fail if the committed generated files are not current
	@! git status --porcelain -- "api/*/zz_generated.*" deploy/chart/crds docs/reference | grep . || { echo "these differ from the last commit: commit what make generate wrote" >&2; exit 1; }

bin/.controller-gen-$(CONTROLLER_GEN_VERSION):
	GOBIN="$(CURDIR)/bin" go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
	touch $@

# These linters analyze every dependency from source, which for Kubernetes takes over 8 GB and many minutes.
# The few sandbox packages that import it, and test/owners, get the other linters and `make vet`.
WHOLE_PROGRAM_LINTERS := exhaustive,govet,modernize,staticcheck,unused
KUBERNETES_IMPORTERS = $(shell go -C sandbox list -test -f '{{.Dir}} {{.Deps}}' ./... | awk '/k8s.io\/kubernetes\// { print $$1 }' | sort -u)
LINT := $(CURDIR)/bin/golangci-lint run --allow-parallel-runners

lint: bin/.golangci-lint-$(GOLANGCI_LINT_VERSION) ## Run golangci-lint on every module
	$(LINT) ./...
	cd packaging && $(LINT) ./...
	cd sandbox && $(LINT) $(filter-out $(KUBERNETES_IMPORTERS),$(shell go -C sandbox list -f '{{.Dir}}' ./...))
	cd sandbox && $(LINT) --disable $(WHOLE_PROGRAM_LINTERS) $(KUBERNETES_IMPORTERS)
	cd test/owners && $(LINT) --disable $(WHOLE_PROGRAM_LINTERS) ./...

bin/.golangci-lint-$(GOLANGCI_LINT_VERSION):
	GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	touch $@

vet: ## Run go vet on every module
	go vet ./...
	go -C packaging vet ./...
	go -C sandbox vet ./...
	go -C test/owners vet ./...
