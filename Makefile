PYTHON ?= python3
WHEELS ?= jazzy
RUN := scripts/with-ros
# The ROS tests mostly wait, so four workers pay even on two cores. torch's own threads would only get in their way.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(RUN) python -m pytest --numprocesses 4 --dist worksteal

.PHONY: setup lint compiled test test-all test-monitor demo

setup: .venv/estimator .venv/ros/built

lint: setup
	$(RUN) python -m ruff check .
	$(RUN) python -m ruff format --check .
	$(RUN) python -m mypy
	$(RUN) lint-imports

# Compiled beforehand, or each worker would compile the same loops.
compiled: .venv/ros/built
	$(RUN) python -m uncertainty_monitor.ros.warm_up

test: setup
	$(MAKE) --no-print-directory --jobs 2 lint compiled
	$(PYTEST) -m "not slow"

test-all: test
	$(PYTEST) -m slow

# These two need no torch, which is most of the download.
test-monitor: compiled
	$(PYTEST)

demo: .venv/ros/built
	$(RUN) python scripts/demo.py out/demo

.venv/installed: pyproject.toml scripts/install-dependencies scripts/$(WHEELS)-wheels.txt
	PYTHON="$(PYTHON)" WHEELS="$(WHEELS)" scripts/install-dependencies
	touch $@

.venv/estimator: .venv/installed scripts/estimator-packages.txt
	@echo "Installing torch and ONNX Runtime, which take several gigabytes"
	.venv/bin/python -m pip install --quiet --no-compile --editable '.[estimate,onnx]' --requirement scripts/estimator-packages.txt
	touch $@

.venv/ros/built: .venv/installed CMakeLists.txt package.xml \
		scripts/build-ros scripts/program.in scripts/write_interfaces.py \
		$(wildcard msg/* srv/* launch/*.py params/* rviz/* uncertainty_monitor/wire/layouts/*.msgs)
	scripts/build-ros
	touch $@
