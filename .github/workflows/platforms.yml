# What Wine and a cross compiler cannot show: MSVC, and real Windows, macOS and ARM machines.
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

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2022, macos-15, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-dotnet@v5
        with:
          dotnet-version: 10.0.x
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Configure for MSVC
        if: runner.os == 'Windows'
        run: >
          cmake -B build -DCMAKE_BUILD_TYPE=Release -DNTRACE_TESTS=ON -DVCPKG_MANIFEST_FEATURES=tests
          --toolchain "$VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake"
          -DVCPKG_TARGET_TRIPLET=x64-windows-static -DCMAKE_MSVC_RUNTIME_LIBRARY=MultiThreaded
      - name: Configure for macOS
        if: runner.os == 'macOS'
        run: |
          brew install libuv cjson cmocka
          cmake -B build -DNTRACE_TESTS=ON -DCMAKE_PREFIX_PATH="$(brew --prefix)"
      - name: Configure for Linux
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y libuv1-dev libcjson-dev zlib1g-dev libcmocka-dev
          cmake -B build -DNTRACE_TESTS=ON

      - name: Build
        run: cmake --build build --config Release --parallel 4
      - name: Unit tests
        run: ctest --test-dir build -C Release --no-tests=error --output-on-failure
      - name: Trace a real runtime
        env:
          NTRACE: ${{ runner.os == 'Windows' && 'build/Release/ntrace.exe' || 'build/ntrace' }}
          TESTS: ${{ runner.os == 'Windows' && 'test_windows.py' || 'test_unix.py' }}
        run: |
          dotnet build tests/apps/Target -c Release
          dotnet build tests/oracle -c Release
          python -m pip install pytest
          python -m pytest "tests/platforms/$TESTS"
