# The relocatable package:
#
#   bin/quench            the command
#   bin/quench-generators the operators' Halide generators
#   include/quench/       the headers for a user's schedule, with Halide's
#   lib/quench/           the libraries that it loads, but for the C and C++ runtimes
#   share/cmake/Quench/   for find_package(Quench)
#
# The build tree has all but the libraries in the same places, so it serves as a prefix too.
include(CMakePackageConfigHelpers)

set(package "${PROJECT_BINARY_DIR}/share/cmake/Quench")
configure_file(cmake/QuenchConfig.cmake "${package}/QuenchConfig.cmake" COPYONLY)
configure_file(cmake/QuenchAddModel.cmake "${package}/QuenchAddModel.cmake" COPYONLY)
configure_file(cmake/QuenchAddSchedule.cmake "${package}/QuenchAddSchedule.cmake" COPYONLY)
write_basic_package_version_file("${package}/QuenchConfigVersion.cmake" COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(DIRECTORY "${package}" DESTINATION share/cmake)
install(FILES LICENSE DESTINATION share/doc/quench)

get_target_property(halide_includes Halide::Halide HEADER_DIRS)
find_file(HALIDE_HEADER Halide.h PATHS ${halide_includes} NO_DEFAULT_PATH REQUIRED)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include/quench")
file(CREATE_LINK "${HALIDE_HEADER}" "${PROJECT_BINARY_DIR}/include/quench/Halide.h" SYMBOLIC)
install(FILES "${HALIDE_HEADER}" DESTINATION include/quench)
foreach(folder IN ITEMS graph generators schedules)
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/include/quench/${folder}" SYMBOLIC)
    install(DIRECTORY ${folder} DESTINATION include/quench FILES_MATCHING PATTERN *.h)
endforeach()

install(IMPORTED_RUNTIME_ARTIFACTS Halide::Adams2019 Halide::Li2018 Halide::Mullapudi2016 LIBRARY DESTINATION lib/quench)
set_target_properties(quench quench-generators PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/quench")
install(TARGETS quench quench-generators RUNTIME_DEPENDENCY_SET libraries RUNTIME DESTINATION bin)
install(RUNTIME_DEPENDENCY_SET libraries
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so"
        LIBRARY DESTINATION lib/quench)
