# Quench inside another project, through FetchContent or add_subdirectory.
#
# The command must run on this machine whatever the project is built for, and should be optimized whatever its flags
# are, so it gets a build of its own.
include("${CMAKE_CURRENT_LIST_DIR}/QuenchAddModel.cmake")
if(QUENCH_EXECUTABLE)
    return()
endif()

set(QUENCH_HOST_BUILD_DIR "${PROJECT_BINARY_DIR}/host" CACHE PATH "Where the quench command is built")
set(QUENCH_HOST_CMAKE_ARGS "" CACHE STRING "More arguments for configuring the quench command")
set(search_path "")
if(NOT CMAKE_CROSSCOMPILING)
    set(search_path "${CMAKE_PREFIX_PATH}")
endif()

include(ExternalProject)
ExternalProject_Add(quench_command
    SOURCE_DIR "${PROJECT_SOURCE_DIR}"
    BINARY_DIR "${QUENCH_HOST_BUILD_DIR}"
    CMAKE_CACHE_ARGS "-DCMAKE_PREFIX_PATH:STRING=${search_path}"
    CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_TOOLCHAIN_FILE= -DQUENCH_BOOTSTRAP=ON -DQUENCH_BUILD_TESTS=OFF
               ${QUENCH_HOST_CMAKE_ARGS}
    BUILD_ALWAYS ON
    BUILD_BYPRODUCTS "${QUENCH_HOST_BUILD_DIR}/bin/quench" "${QUENCH_HOST_BUILD_DIR}/bin/quench-generators"
    INSTALL_COMMAND ""
    USES_TERMINAL_CONFIGURE ON
    USES_TERMINAL_BUILD ON)
set_property(GLOBAL PROPERTY QUENCH_COMMAND "${QUENCH_HOST_BUILD_DIR}/bin/quench")

include("${CMAKE_CURRENT_LIST_DIR}/QuenchAddSchedule.cmake")
_quench_use_prefix("${QUENCH_HOST_BUILD_DIR}" "${PROJECT_VERSION}")
add_dependencies(Quench::generators quench_command)
