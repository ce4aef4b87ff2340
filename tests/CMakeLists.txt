# One cmocka program for each unit/test_*.c. The other files there are shared helpers.
file(GLOB programs CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB helpers CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM helpers ${programs})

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
