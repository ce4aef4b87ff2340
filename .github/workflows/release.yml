# Builds every package, and tries the .NET tool on a machine of each kind. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  macos:
    strategy:
      matrix:
        include:
          - { os: macos-15, cpu: arm64 }
          - { os: macos-15-intel, cpu: x64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      CPU: ${{ matrix.cpu }}
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/checkout@v6
        with:
          repository: microsoft/vcpkg
          path: out/vcpkg
      - name: Build with static libraries
        run: |
          cmake -B build --toolchain "$PWD/out/vcpkg/scripts/buildsystems/vcpkg.cmake" \
            -DVCPKG_TARGET_TRIPLET="$CPU-osx" -DCPACK_SYSTEM_NAME="macos-$CPU"
          cmake --build build --parallel 4
          cpack --config build/CPackConfig.cmake -B out/packages
      - uses: actions/upload-artifact@v7
        with:
          name: macos-${{ matrix.cpu }}
          path: out/packages/*.tar.gz
          if-no-files-found: error

  packages:
    needs: macos
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-dotnet@v5
        with:
          dotnet-version: 10.0.x
      - uses: actions/download-artifact@v8
        with:
          pattern: macos-*
          merge-multiple: true
          path: out/packages
      - run: scripts/package
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: out/packages

  try:
    needs: packages
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-2022, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-dotnet@v5
        with:
          dotnet-version: 10.0.x
      - uses: actions/download-artifact@v8
        with:
          name: packages
          path: out/packages
      - run: dotnet build samples/Sample -c Release -o out/sample
      - id: traced
        uses: ./
        with:
          packages: out/packages
          command: dotnet out/sample/Sample.dll
          options: --keep-on always
      - name: Judge the trace
        env:
          TRACES: ${{ steps.traced.outputs.traces }}
        run: dotnet dnx ntrace --yes --source out/packages -- verify --min-named 0.9 "$TRACES"/*.nettrace
