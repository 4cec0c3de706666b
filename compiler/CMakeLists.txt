find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

quench_add_component(quench_compiler)
target_include_directories(quench_compiler SYSTEM PRIVATE "${XXHASH_INCLUDE_DIR}")
target_link_libraries(quench_compiler PUBLIC quench_importer quench_graph quench_schedules PRIVATE "${XXHASH_LIBRARY}")

function(quench_glob variable)
    list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
    file(GLOB_RECURSE ${variable} CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${ARGN})
    return(PROPAGATE ${variable})
endfunction()

# Cached kernels are keyed by the sources that decide their code, so they outlive a change to any other.
quench_glob(kernel_sources graph/* generators/* schedules/* compiler/kernels/* compiler/portable_kernel.*
            compiler/program.h)
list(FILTER kernel_sources INCLUDE REGEX "\\.(h|cpp)$")
quench_glob(runtime_sources runtime/*.c runtime/*.h runtime/*.hpp)
set(embedded_inputs ${kernel_sources} ${runtime_sources})
list(TRANSFORM embedded_inputs PREPEND "${PROJECT_SOURCE_DIR}/")

add_custom_command(
    OUTPUT embedded.cpp
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp" "-DVERSION=${PROJECT_VERSION}"
            "-DHALIDE_VERSION=${Halide_VERSION}" "-DKERNEL_SOURCES=${kernel_sources}"
            "-DRUNTIME_SOURCES=${runtime_sources}" -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    DEPENDS embed.cmake ${embedded_inputs}
    COMMENT "Embedding the runtime"
    VERBATIM)
target_sources(quench_compiler PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp")
