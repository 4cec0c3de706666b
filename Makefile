# A thin front for CMake. Every target first installs what is missing; see tools/bootstrap.
#
#   make          builds build/bin/quench
#   make test     runs all the tests
#   make demo     names what is in a photo; MODEL=, IMAGE= and LABELS= take your own
#   make bench    times Quench beside ONNX Runtime and OpenVINO; CASES= takes your own folders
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

.PHONY: quench everything configure bootstrap test demo bench bench-operators bench-python lint format

quench: configure
	cmake --build --preset $(PRESET) --target quench

everything: configure
	cmake --build --preset $(PRESET)

configure: bootstrap
	cmake --preset $(PRESET) --log-level=WARNING

bootstrap:
	@tools/bootstrap

test: everything
	ctest --preset $(PRESET) --parallel $(JOBS)

# MODEL, IMAGE and LABELS reach the script through the environment, so any file name is safe.
demo: quench
	@python apps/demo/demo.py build/bin/quench build/demo

BENCH = QUENCH_EXECUTABLE=build/bin/quench PYTHONPATH=python python

bench: quench
	zoo=$(if $(CASES),,$$(.ci/cases)); $(BENCH) bench/compare.py $(CASES) $${zoo:+"$$zoo"/zoo/*/}

bench-operators: quench
	rm -rf build/operators
	$(BENCH) bench/operator_cases.py build/operators $(SEED)
	$(BENCH) bench/compare.py --threads 1 --seconds 0.03 --peers ort ort_exact -- build/operators/*/

bench-python: quench
	$(BENCH) bench/python_call.py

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
