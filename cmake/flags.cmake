# Warnings, feature macros and sanitizers, for every target.

if(MSVC)
  add_compile_options(/W3 /utf-8 $<$<BOOL:${NTRACE_WERROR}>:/WX>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS _CRT_NONSTDC_NO_WARNINGS)
else()
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wvla -Wformat=2 -Wundef
                      -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings
                      -Wno-missing-field-initializers $<$<BOOL:${NTRACE_WERROR}>:-Werror>)
endif()

if(MINGW)
  add_compile_options(-Wno-float-conversion) # its isnan() and isfinite() set that off
  if(CMAKE_CROSSCOMPILING) # <windows.h> would bring every intrinsic, which doubles its cost
    add_compile_definitions(_X86INTRIN_H_INCLUDED)
  endif()
endif()

if(WIN32)
  # The third gives mingw-w64 a C99 printf; the last keeps <windows.h> from defining min and max.
  add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN __USE_MINGW_ANSI_STDIO=1 NOMINMAX)
elseif(APPLE)
  add_compile_definitions(_DARWIN_C_SOURCE)
else()
  add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
endif()

if(NTRACE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

if(NTRACE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
