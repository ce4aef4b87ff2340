# Static, on the musl that scripts/build compiles for it.
cmake_path(GET CMAKE_CURRENT_LIST_FILE STEM NTRACE_TARGET)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER ${NTRACE_TOOLS}/musl-arm64/bin/musl-gcc)
set(CMAKE_STRIP aarch64-linux-gnu-strip CACHE FILEPATH "")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
include(${CMAKE_CURRENT_LIST_DIR}/musl.cmake)
# cmocka 1.1 would define uintptr_t itself, as 32 bits.
string(APPEND CMAKE_C_FLAGS_INIT " -D_UINTPTR_T_DEFINED")
