# The quench command carries the C of a standalone binary, to compile it for the user's target. Each header comes after
# those that it includes.
set(parts problem.h tensor.h compare.h files.h session.h timing.h)
get_target_property(harness_sources quench_harness SOURCES)
list(APPEND parts ${harness_sources})
list(TRANSFORM parts PREPEND "${PROJECT_SOURCE_DIR}/apps/harness/")
set(parts "${PROJECT_SOURCE_DIR}/runtime/types.h" ${parts} "${CMAKE_CURRENT_SOURCE_DIR}/main.c")

set(source "")
foreach(part IN LISTS parts)
    file(READ "${part}" text)
    string(REGEX REPLACE "#pragma once|#include \"[^\"]*\"" "" text "${text}")
    string(APPEND source "${text}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${parts})
configure_file(source.h.in source.h @ONLY)

quench_add_component(quench_standalone)
target_include_directories(quench_standalone PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(quench_standalone PUBLIC quench_compiler)

# Compiled here only for the warnings and the linter.
add_library(quench_standalone_main OBJECT main.c)
target_compile_definitions(quench_standalone_main PRIVATE MODEL=some_model)
target_link_libraries(quench_standalone_main PRIVATE quench_harness)
