cmake_minimum_required(VERSION 3.21)
project(ntrace VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Trace collector for .NET whose traces open and have names however the run ends")

option(NTRACE_TESTS "Build the unit tests (needs cmocka)" OFF)
option(NTRACE_WERROR "Treat warnings as errors" OFF)
option(NTRACE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(NTRACE_FUZZ "Build the targets of tests/fuzz with libFuzzer (needs clang)" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(CMAKE_CONFIGURATION_TYPES) # keeps Visual Studio from adding Release/ to the programs' paths
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY $<1:.>)
endif()

include(cmake/flags.cmake)
include(cmake/dependencies.cmake)

# Everything but main(), so that the tests link the code that ships.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/main\\.c$")
if(WIN32)
  list(FILTER sources EXCLUDE REGEX "/src/os/unix/")
elseif(APPLE)
  list(FILTER sources EXCLUDE REGEX "/src/os/(win/|unix/linux)")
else()
  list(FILTER sources EXCLUDE REGEX "/src/os/(win/|unix/darwin)")
endif()

file(GLOB page CONFIGURE_DEPENDS src/export/page/*)
add_custom_command(OUTPUT page.c DEPENDS ${page} cmake/embed.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/src/export/page/page.html
                           -DOUTPUT=page.c -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

add_library(ntrace_core STATIC ${sources} ${PROJECT_BINARY_DIR}/page.c)
target_include_directories(ntrace_core PUBLIC include)
target_compile_definitions(ntrace_core PUBLIC NT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ntrace_core PUBLIC ntrace::uv ntrace::cjson ntrace::z)
if(NOT WIN32)
  target_link_libraries(ntrace_core PUBLIC m)
elseif(MINGW)
  # It brings <windows.h>, which takes longer to read than most of our files take to compile.
  target_precompile_headers(ntrace_core PRIVATE <uv.h>)
  set_source_files_properties(src/metadata/tables.c src/native/demangle.c # their names clash
                              PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  set_source_files_properties(src/os/win/stops.c # it needs an intrinsic; see cmake/flags.cmake
                              PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                                         COMPILE_OPTIONS -U_X86INTRIN_H_INCLUDED)
endif()

# These folders have no loop over events, so they are kept small, or else quick to compile.
if(NOT WIN32)
  list(FILTER sources INCLUDE REGEX
       "/src/(cli|control|ipc|diagnose|export/(diagnoses|inspection|report)|inspect/waits|os|record)/")
  list(FILTER sources EXCLUDE REGEX "/src/(cli/read/|record/capture/|inspect/waits/heap)")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS
                              $<IF:$<CONFIG:Release>,-Os,$<$<BOOL:${NTRACE_SANITIZE}>:-O0>>)
endif()

# The static binary is stripped, so tables for debuggers would be a tenth of it for nothing.
if(NTRACE_MUSL)
  target_compile_options(ntrace_core PRIVATE -fno-asynchronous-unwind-tables)
endif()

add_executable(ntrace src/main.c)
target_link_libraries(ntrace PRIVATE ntrace_core)
if(NTRACE_SANITIZE) # or each start would relocate the sanitizers' tables
  target_link_options(ntrace PRIVATE -no-pie)
endif()
include(cmake/install.cmake)

if(NTRACE_TESTS)
  add_executable(reference tools/reference.c) # for scripts/generate
  target_link_libraries(reference PRIVATE ntrace_core)
  enable_testing()
  add_subdirectory(tests)
endif()
