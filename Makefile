# A thin front for CMake. Every target first installs what is missing; see tools/bootstrap.
#
#   make          builds build/bin/quench
#   make test     runs all the tests
#   make demo     names what is in a photo; MODEL=, IMAGE= and LABELS= take your own
#   make bench    times Quench beside ONNX Runtime and OpenVINO; CASES= takes your own folders
#   make fuzz     runs libFuzzer on models and on the parsers, for 20 minutes
#   make lint     runs clang-format, ruff, mypy and clang-tidy
#   make format   rewrites the sources as the formatters want them

PRESET ?= release
JOBS ?= $(shell nproc)

export PATH := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/quench-tools/venv/bin:$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
# ccache lets other checkouts, and the tests that build a wheel or a subproject, reuse this build's objects.
export CMAKE_CXX_COMPILER_LAUNCHER ?= $(shell command -v ccache)
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime

C_SOURCES = git ls-files -z '*.c' '*.cpp' '*.h' '*.hpp'

.PHONY: quench everything configure bootstrap test demo bench bench-avx2 bench-batches bench-operators bench-python bench-limits fuzz lint format

quench: configure
	cmake --build --preset $(PRESET) --target quench

everything: configure
	cmake --build --preset $(PRESET)

configure: bootstrap
	cmake --preset $(PRESET) --log-level=WARNING

bootstrap:
	@tools/bootstrap
	@$(if $(filter sanitize,$(PRESET)),tools/bootstrap sanitizers)

test: everything
	ctest --preset $(PRESET) --parallel $(JOBS)

# MODEL, IMAGE and LABELS reach the script through the environment, so any file name is safe.
demo: quench
	@python apps/demo/demo.py build/bin/quench build/demo

BENCH = QUENCH_EXECUTABLE=build/bin/quench PYTHONPATH=python python

# The user's cases, or else the zoo if its sources are at hand.
WITH_CASES = zoo=$(if $(CASES),,$$(.ci/cases)); set -- $(CASES) $${zoo:+"$$zoo"/zoo/*/};

bench: quench
	$(WITH_CASES) $(BENCH) bench/compare.py "$$@"

bench-avx2: everything
	$(WITH_CASES) BENCH_PRELOAD=build/bench/libhide_avx512.so $(BENCH) bench/compare.py --target x86-64-avx2 --threads 1 -- "$$@"

bench-batches: quench
	$(WITH_CASES) $(BENCH) bench/batches.py "$$@"

bench-limits: quench
	$(BENCH) bench/limits.py $(MODELS)

bench-operators: quench
	rm -rf build/operators
	$(BENCH) bench/operator_cases.py build/operators $(SEED)
	$(BENCH) bench/compare.py --threads 1 --seconds 0.03 --peers ort ort_exact -- build/operators/*/

bench-python: quench
	$(BENCH) bench/python_call.py

MODEL_SECONDS ?= 960
PARSER_SECONDS ?= 240
# Recording the stack of each allocation would take a third of the time.
FUZZ = cd build/fuzz && ASAN_OPTIONS=malloc_context_size=0 ../sanitize/bin/fuzz_$(1) $(1) -max_total_time=$(2) \
       -max_len=6000 -timeout=90 -malloc_limit_mb=512 -print_funcs=0 -entropic_scale_per_exec_time=1

fuzz:
	$(MAKE) configure PRESET=sanitize
	cmake --build --preset fuzz
	PYTHONPATH=python:tests/python:apps/demo python -m fuzz_seeds build/fuzz $(SEEDS)
	$(call FUZZ,model,$(MODEL_SECONDS))
	$(call FUZZ,parsers,$(PARSER_SECONDS))

lint: everything
	$(C_SOURCES) | xargs -0 clang-format --dry-run --Werror
	ruff format --check
	ruff check
	mypy
	run-clang-tidy.py -p build -j $(JOBS) -quiet -hide-progress -source-filter '(?!$(CURDIR)/build/).*'

format: bootstrap
	$(C_SOURCES) | xargs -0 clang-format -i
	ruff check --fix-only
	ruff format
