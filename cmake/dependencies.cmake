# libuv, cJSON, zlib and cmocka, from the system or from CMAKE_PREFIX_PATH.

find_package(Threads REQUIRED)

# Defines the target ntrace::NAME from a header and the first library found of ARGN.
function(ntrace_find name header debian_package)
  find_path(NTRACE_${name}_INCLUDE ${header})
  find_library(NTRACE_${name}_LIBRARY NAMES ${ARGN})
  if(NOT NTRACE_${name}_INCLUDE OR NOT NTRACE_${name}_LIBRARY)
    message(FATAL_ERROR "${header} or its library is missing. Install ${debian_package} "
                        "(its name on Debian), or run scripts/setup.")
  endif()
  add_library(ntrace::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(ntrace::${name} INTERFACE ${NTRACE_${name}_INCLUDE})
  target_link_libraries(ntrace::${name} INTERFACE ${NTRACE_${name}_LIBRARY})
endfunction()

ntrace_find(uv uv.h libuv1-dev uv uv_a libuv)
ntrace_find(cjson cjson/cJSON.h libcjson-dev cjson)
ntrace_find(z zlib.h zlib1g-dev z zlib zs zlibstatic)
if(NTRACE_TESTS)
  ntrace_find(cmocka cmocka.h libcmocka-dev cmocka cmocka-static)
endif()

target_link_libraries(ntrace::uv INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
if(WIN32)
  target_link_libraries(ntrace::uv INTERFACE ws2_32 iphlpapi userenv psapi ntdll shell32 user32 advapi32
                        ole32 dbghelp)
else()
  target_link_libraries(ntrace::cjson INTERFACE m)
endif()
