if(WIN32)
  ntrace_unit_test(test_windows_command.c)
  ntrace_unit_test(test_windows_objects.c)
  ntrace_unit_test(test_windows_stops.c)
  foreach(program winctl winhost)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} PRIVATE ntrace_core)
  endforeach()
  add_executable(wintool wintool.c)
endif()

if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "^qemu")
  add_executable(ntrace_for_qemu ${PROJECT_SOURCE_DIR}/src/main.c qemu_exec.c)
  target_link_libraries(ntrace_for_qemu PRIVATE ntrace_core)
  target_link_options(ntrace_for_qemu PRIVATE -Wl,--defsym=execv=exec_through_qemu)
endif()

# A static program is stripped, and so has no names for its own functions.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$"
   AND NOT CMAKE_EXE_LINKER_FLAGS MATCHES "-static")
  ntrace_unit_test(test_own_stack.c)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT CMAKE_CROSSCOMPILING) # qemu has no ptrace
  ntrace_unit_test(test_exit_hold.c)
endif()
