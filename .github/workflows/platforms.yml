# What Wine, qemu and a cross compiler cannot show: real Windows, macOS and ARM machines.
name: platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # The tests' jobs hang and crash on purpose, which must not annotate this run.
  PYTEST: env -u GITHUB_ACTIONS -u GITHUB_STEP_SUMMARY python -X utf8 -m pytest

jobs:
  windows-and-macos:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-2022, program: build/ntrace.exe, tests: test_windows }
          - { os: macos-15, program: build/ntrace, tests: test_unix }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      NTRACE: ${{ matrix.program }}
      NTRACE_TOOLS: ${{ github.workspace }}/out/tools
    steps:
      - uses: actions/checkout@v6
      # A folder each, since a program takes the oldest runtime that it finds. The last is on PATH.
      - uses: actions/setup-dotnet@v5
        env:
          DOTNET_INSTALL_DIR: ${{ env.NTRACE_TOOLS }}/dotnet-8.0.31
        with:
          dotnet-version: 8.0.x
      - uses: actions/setup-dotnet@v5
        env:
          DOTNET_INSTALL_DIR: ${{ env.NTRACE_TOOLS }}/dotnet-10
        with:
          dotnet-version: 10.0.x
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Configure for MSVC
        if: runner.os == 'Windows'
        run: >
          cmake -B build -DNTRACE_TESTS=ON -DVCPKG_MANIFEST_FEATURES=tests
          --toolchain "$VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake"
          -DVCPKG_TARGET_TRIPLET=x64-windows-static -DCMAKE_MSVC_RUNTIME_LIBRARY=MultiThreaded
      - name: Configure for macOS
        if: runner.os == 'macOS'
        run: |
          brew install libuv cjson cmocka
          cmake -B build -DNTRACE_TESTS=ON -DCMAKE_PREFIX_PATH="$(brew --prefix)"
      - id: build
        name: Build
        run: |
          cmake --build build --config Release --parallel 4
          for project in apps/Target apps/Stuck apps/Workloads oracle; do
            dotnet build "tests/$project" -c Release --disable-build-servers
          done
          python -m pip install pytest psutil

      - name: Unit tests
        run: ctest --test-dir build -C Release --no-tests=error --output-on-failure
      - name: Real runtimes
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        env:
          TESTS: ${{ matrix.tests }}
        run: $PYTEST --maxfail 15 tests/platforms/"$TESTS"*.py

      # The real shell, and the real runner's way to start a step.
      - name: Put ntrace on PATH
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: echo "$GITHUB_WORKSPACE/build" >>"$GITHUB_PATH"
      - id: hung
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        continue-on-error: true
        uses: ./
        with:
          command: bash -c "sh -c 'dotnet out/dotnet/bin/Target/release/Target.dll deadlock'; true"
          timeout-minutes: 0.5
      - name: The action has found the hang under two shells
        if: ${{ !cancelled() && steps.hung.outcome != 'skipped' }}
        env:
          TRACES: ${{ steps.hung.outputs.traces }}
        run: ntrace report "$TRACES" >report.txt && grep ConnectToDatabase report.txt

  linux-arm64:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 90
    env:
      NTRACE_TOOLS: ${{ github.workspace }}/out/tools
      PYTEST: env -u GITHUB_ACTIONS -u GITHUB_STEP_SUMMARY -u CI /usr/bin/python3 -m pytest -n 4
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-dotnet@v5
        env:
          DOTNET_INSTALL_DIR: ${{ env.NTRACE_TOOLS }}/dotnet-10
        with:
          dotnet-version: 10.0.x
      # Without CI, the tools that Ubuntu lacks are left out, and so are their tests.
      - id: build
        name: Build
        run: |
          env -u CI scripts/setup
          cmake --preset release -DNTRACE_WERROR=OFF
          cmake --build out/release

      - name: Unit tests
        run: ctest --test-dir out/release --no-tests=error --output-on-failure
      - name: Verdicts, as a user under Yama
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: |
          $PYTEST tests/platforms/test_unix.py
          $PYTEST tests/e2e/test_verdicts.py -k planted
      # Some tests switch users, who must reach the programs.
      - name: End to end, as root
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: |
          chmod o+x "$HOME"
          read -ra pytest <<<"$PYTEST"
          sudo -E env "PATH=$PATH" "${pytest[@]}" tests/platforms/test_unix_shut.py
          sudo -E env "PATH=$PATH" "${pytest[@]}" --dist loadgroup -m 'not x64' tests/e2e
