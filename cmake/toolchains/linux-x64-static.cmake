cmake_path(GET CMAKE_CURRENT_LIST_FILE STEM NTRACE_TARGET)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

set(CMAKE_C_COMPILER musl-gcc)
include(${CMAKE_CURRENT_LIST_DIR}/musl.cmake)
