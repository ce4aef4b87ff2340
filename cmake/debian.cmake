# Run by CPack on the staged files. Debian's zsh has a folder of its own for packages' completions.
if(CPACK_GENERATOR STREQUAL DEB)
  set(zsh ${CPACK_TEMPORARY_DIRECTORY}/usr/share/zsh)
  file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)
endif()
