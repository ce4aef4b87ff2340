# zig carries the headers and link stubs of macOS, so no Apple SDK is needed.
cmake_path(GET CMAKE_CURRENT_LIST_FILE STEM NTRACE_TARGET)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

set(zig ${NTRACE_TOOLS}/zig-0.14.1/bin/zig)
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER ${zig} cc -target aarch64-macos.11.0)
set(CMAKE_C_CREATE_STATIC_LIBRARY "\"${zig}\" ar rcs <TARGET> <OBJECTS>")
set(CMAKE_INSTALL_NAME_TOOL true)
