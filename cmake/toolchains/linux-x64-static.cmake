cmake_path(GET CMAKE_CURRENT_LIST_FILE STEM NTRACE_TARGET)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

set(CMAKE_C_COMPILER musl-gcc)
set(CMAKE_C_FLAGS_INIT "-ffunction-sections -fdata-sections")
# musl gives a thread 128 kB of stack unless the program asks for more.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static -s -Wl,--gc-sections -Wl,-z,stack-size=2097152")
