# What `cmake --install` and CPack put where. Every platform has the same layout, by which
# ntrace.targets finds the program.

include(GNUInstallDirs)
set(data ${CMAKE_INSTALL_DATADIR})

install(TARGETS ntrace)
install(FILES share/ntrace.targets share/completions/ntrace.ps1 DESTINATION ${data}/ntrace)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES README.md CHANGELOG.md TYPE DOC OPTIONAL)
install(DIRECTORY docs TYPE DOC)

if(NOT WIN32)
  install(FILES share/ntrace.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES share/completions/ntrace.bash DESTINATION ${data}/bash-completion/completions
          RENAME ntrace)
  install(FILES share/completions/_ntrace DESTINATION ${data}/zsh/site-functions)
  install(FILES share/completions/ntrace.fish DESTINATION ${data}/fish/vendor_completions.d)
endif()

# A program with libraries linked into it has to carry their notices.
function(ntrace_install_notice name file)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses RENAME ${name}.txt)
endfunction()

if(NTRACE_TARGET)
  # Debian's file for libuv has the terms of the code that libuv itself took in, too.
  ntrace_install_notice(libuv ${NTRACE_TOOLS}/sources/libuv1/LICENSE)
  ntrace_install_notice(libuv-parts ${NTRACE_TOOLS}/sources/libuv1/debian/copyright)
  ntrace_install_notice(cjson ${NTRACE_TOOLS}/sources/cjson/LICENSE)
  ntrace_install_notice(zlib ${NTRACE_TOOLS}/sources/zlib/LICENSE)
elseif(VCPKG_TARGET_TRIPLET)
  foreach(name libuv cjson zlib)
    ntrace_install_notice(${name}
                          ${VCPKG_INSTALLED_DIR}/${VCPKG_TARGET_TRIPLET}/share/${name}/copyright)
  endforeach()
endif()
if(NTRACE_MUSL)
  ntrace_install_notice(musl ${NTRACE_TOOLS}/sources/musl/COPYRIGHT)
elseif(NTRACE_TARGET STREQUAL windows-x64)
  ntrace_install_notice(mingw-w64 /usr/share/doc/mingw-w64-common/copyright)
endif()

if(NTRACE_TARGET)
  string(REPLACE -static "" CPACK_SYSTEM_NAME ${NTRACE_TARGET})
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
if(WIN32)
  set(CPACK_GENERATOR ZIP)
elseif(NTRACE_MUSL)
  set(CPACK_GENERATOR TGZ DEB)
  string(REPLACE linux- "" CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CPACK_SYSTEM_NAME})
  string(REPLACE x64 amd64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CPACK_DEBIAN_PACKAGE_ARCHITECTURE})
else()
  set(CPACK_GENERATOR TGZ)
endif()
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ntrace maintainers")
set(CPACK_PACKAGE_DESCRIPTION "ntrace records EventPipe traces of .NET programs, and verifies, repairs, converts
and sums them up. It takes dotnet-trace's flags and needs no .NET itself.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
include(CPack)
