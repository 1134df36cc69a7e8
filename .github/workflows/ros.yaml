name: ROS 2

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.distribution }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        distribution: [humble, jazzy]
    container: ros:${{ matrix.distribution }}-ros-base
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/uncertainty_monitor
          persist-credentials: false

      - name: Install as docs/vehicle/install.md says
        run: |
          # shellcheck disable=SC1090
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          apt-get update
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src -y
          python3 -m venv --system-site-packages .venv
          .venv/bin/pip install --upgrade pip
          .venv/bin/pip install 'numpy<2' --editable src/uncertainty_monitor
          colcon build --packages-select uncertainty_monitor --cmake-args -DPython3_EXECUTABLE="$PWD/.venv/bin/python"

      - name: Run what was installed
        run: |
          source install/setup.bash
          python3 -c 'from uncertainty_monitor.msg import MonitorStatus'
          find install -path '*/__numba_cache__/*' -type f | grep --count .
          ros2 launch uncertainty_monitor monitor.launch.py --show-args
          ros2 run uncertainty_monitor uncertainty-monitor demo --out out

      - name: Test
        working-directory: src/uncertainty_monitor
        run: |
          # shellcheck disable=SC1090
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          make test-monitor
