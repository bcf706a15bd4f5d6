# A wheel gets the command beside the Python package, and the headers for plugins inside it. Any other
# installation gets the command, the shared library, its headers and the CMake package.

if(SKBUILD)
  install(TARGETS tachy RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(DIRECTORY include/tachy DESTINATION tachy/include FILES_MATCHING
          PATTERN plugin.* PATTERN plugin_* PATTERN element_type.h)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tachy)
install(TARGETS tachy)
install(TARGETS tachy_shared EXPORT tachy INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tachy TYPE INCLUDE)
install(EXPORT tachy NAMESPACE tachy:: FILE tachy-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tachy-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tachy-config.cmake cmake/tachy-plugin.cmake
              ${PROJECT_BINARY_DIR}/tachy-config-version.cmake DESTINATION ${package_folder})
