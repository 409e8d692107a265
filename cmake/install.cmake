# What `cmake --install` and CPack deliver: the headers, the libraries and the programs.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tiny_ortho)

install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC FILES_MATCHING PATTERN *.md PATTERN *.svg PATTERN *.png)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/tiny-ortho RENAME copyright)
install(FILES examples/embed/CMakeLists.txt examples/embed/main.cpp
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples/embed)

# Each optional part has a file of its own, which only those who ask for that component load.
function(install_part file)
  install(TARGETS ${ARGN} EXPORT ${file})
  install(EXPORT ${file} NAMESPACE tiny_ortho:: DESTINATION ${package_folder})
endfunction()
set_target_properties(tiny_ortho_compiled PROPERTIES EXPORT_NAME compiled EXCLUDE_FROM_ALL OFF)
install_part(core tiny_ortho tiny_ortho_compiled)
foreach(part turbojpeg hub dicom tiff tables mpi cuda)
  if(TARGET tiny_ortho_${part})
    set_target_properties(tiny_ortho_${part} PROPERTIES EXPORT_NAME ${part} EXCLUDE_FROM_ALL OFF)
    install_part(part-${part} tiny_ortho_${part})
  endif()
endforeach()

write_basic_package_version_file(tiny_ortho-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/tiny_ortho-config.cmake ${PROJECT_BINARY_DIR}/tiny_ortho-config-version.cmake
  DESTINATION ${package_folder})
install(DIRECTORY third_party DESTINATION ${package_folder}
  FILES_MATCHING REGEX "/(json|stb|jpeg|curl|gdcm|tiff|csv|mpi)\\.cmake$")

# Their paths start from the file's own folder, so the prefix can move.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(module tiny_ortho tiny_ortho-compiled)
  configure_file(cmake/${module}.pc.in ${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${module}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(TINY_ORTHO_BUILD_PROGRAMS)
  install(TARGETS tiny-ortho tiny-ortho-demo study-suture study-cvm study-surgery study-angle
    study-photos)
endif()
if(TINY_ORTHO_BUILD_BENCH)
  install(TARGETS tiny-ortho-bench)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
  set(CPACK_PACKAGE_NAME tiny-ortho)
  set(CPACK_PACKAGE_VENDOR "The tiny_ortho developers")
  set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "The package's maintainer")
  set(CPACK_PACKAGE_DESCRIPTION
    "The C++20 headers and libraries of tiny_ortho, and its programs for orthodontic images.")
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libstb-dev, nlohmann-json3-dev (>= 3.11)")
  include(CPack)
endif()
