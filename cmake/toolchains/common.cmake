# What every toolchain here shares. scripts/build puts the target's libraries under $NTRACE_TOOLS,
# and nothing of the build machine's own may be found in their place.

if(DEFINED ENV{NTRACE_TOOLS})
  set(NTRACE_TOOLS $ENV{NTRACE_TOOLS})
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(NTRACE_TOOLS $ENV{XDG_CACHE_HOME}/ntrace)
else()
  set(NTRACE_TOOLS $ENV{HOME}/.cache/ntrace)
endif()

set(CMAKE_FIND_ROOT_PATH ${NTRACE_TOOLS}/libraries/${NTRACE_TARGET})
set(CMAKE_PREFIX_PATH /)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
