# One cmocka program for each unit/test_*.c. The other files there are shared helpers.
file(GLOB programs CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB helpers CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM helpers ${programs})

# Optimising the tests themselves takes far longer than running them.
if(NOT MSVC)
  set_source_files_properties(${programs} ${helpers} PROPERTIES COMPILE_OPTIONS -O0)
endif()

add_library(unit_helpers STATIC ${helpers})
target_link_libraries(unit_helpers PUBLIC ntrace_core ntrace::cmocka)

function(ntrace_unit_test program)
  cmake_path(GET program STEM name)
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE unit_helpers)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endfunction()

foreach(program ${programs})
  ntrace_unit_test(${program})
endforeach()
add_subdirectory(platforms)

add_library(fuzz_helpers OBJECT fuzz/fuzz.c)
target_link_libraries(fuzz_helpers PUBLIC ntrace_core)
if(NTRACE_FUZZ)
  target_link_options(fuzz_helpers INTERFACE -fsanitize=fuzzer)
else()
  target_sources(fuzz_helpers PRIVATE fuzz/replay.c)
endif()

function(ntrace_fuzz_target name)
  add_executable(${name} fuzz/${name}.c)
  target_link_libraries(${name} PRIVATE fuzz_helpers)
endfunction()

# Each fuzz/fuzz_NAME.c replays fuzz/corpus/NAME. With NTRACE_FUZZ it is a libFuzzer program.
file(GLOB corpora CONFIGURE_DEPENDS fuzz/corpus/*)
foreach(corpus ${corpora})
  cmake_path(GET corpus STEM name)
  ntrace_fuzz_target(fuzz_${name})
  if(NOT NTRACE_FUZZ)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${corpus})
  endif()
endforeach()

# Run by the end-to-end tests.
foreach(tool dead_names live_names rewrite)
  add_executable(${tool} tools/${tool}.c)
  target_link_libraries(${tool} PRIVATE ntrace_core)
endforeach()

# The end-to-end tests preload the libraries, and run ntrace under the program.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SIZEOF_VOID_P EQUAL 8 AND NOT CMAKE_CROSSCOMPILING)
  foreach(name failing_write fragile_threads unlucky_ptrace whole_writes)
    add_library(${name} MODULE tools/${name}.c)
    set_target_properties(${name} PROPERTIES LINK_OPTIONS "")
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
  endforeach()
  add_executable(without_perf tools/without_perf.c)

  # It needs a live process in place of a corpus.
  ntrace_fuzz_target(fuzz_clr)
  target_link_options(fuzz_clr PRIVATE LINKER:--wrap=nt_peek,--wrap=nt_process_memory_read
                      LINKER:--wrap=nt_process_memory_is_current,--wrap=nt_read_remains)
endif()
