# Static libuv, cJSON, zlib and cmocka for one target, from the source trees under SOURCES.
# The projects' own builds would add shared libraries, examples and minutes of probing.
cmake_minimum_required(VERSION 3.21)
project(ntrace_libraries LANGUAGES C)

add_compile_options(-w)
add_compile_definitions(_FILE_OFFSET_BITS=64)

add_subdirectory(${SOURCES}/libuv1 libuv EXCLUDE_FROM_ALL)
set_target_properties(uv_a PROPERTIES EXCLUDE_FROM_ALL OFF)
install(TARGETS uv_a)
install(DIRECTORY ${SOURCES}/libuv1/include/ TYPE INCLUDE)

add_library(cjson STATIC ${SOURCES}/cjson/cJSON.c)
target_compile_definitions(cjson PRIVATE CJSON_HIDE_SYMBOLS)
install(FILES ${SOURCES}/cjson/cJSON.h DESTINATION include/cjson)

file(GLOB zlib_sources ${SOURCES}/zlib/*.c)
add_library(z STATIC ${zlib_sources})
# zlib 1.2 takes a recent clang for Mac OS 9, and would define fdopen away.
target_compile_definitions(z PRIVATE HAVE_UNISTD_H fdopen=fdopen)
install(FILES ${SOURCES}/zlib/zlib.h ${SOURCES}/zlib/zconf.h TYPE INCLUDE)

add_library(cmocka STATIC ${SOURCES}/cmocka/src/cmocka.c)
target_include_directories(cmocka PRIVATE ${SOURCES}/cmocka/include)
target_compile_definitions(cmocka PRIVATE HAVE_INTTYPES_H HAVE_SIGNAL_H HAVE_STRINGS_H
                           HAVE_GCC_THREAD_LOCAL_STORAGE HAVE_STRUCT_TIMESPEC)
install(FILES ${SOURCES}/cmocka/include/cmocka.h TYPE INCLUDE)

install(TARGETS cjson z cmocka)
