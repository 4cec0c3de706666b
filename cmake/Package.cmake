# The relocatable package:
#
#   bin/quench            the command
#   lib/quench/           the libraries that it loads, but for the C and C++ runtimes
#   share/cmake/Quench/   for find_package(Quench)
#
# The build tree has the first and the last in the same places, so it serves as a prefix too.
include(CMakePackageConfigHelpers)

set(package "${PROJECT_BINARY_DIR}/share/cmake/Quench")
configure_file(cmake/QuenchConfig.cmake "${package}/QuenchConfig.cmake" COPYONLY)
configure_file(cmake/QuenchAddModel.cmake "${package}/QuenchAddModel.cmake" COPYONLY)
write_basic_package_version_file("${package}/QuenchConfigVersion.cmake" COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(DIRECTORY "${package}" DESTINATION share/cmake)
install(FILES LICENSE DESTINATION share/doc/quench)

set_target_properties(quench PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/quench")
install(TARGETS quench RUNTIME_DEPENDENCY_SET libraries RUNTIME DESTINATION bin)
install(RUNTIME_DEPENDENCY_SET libraries
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so"
        LIBRARY DESTINATION lib/quench)
