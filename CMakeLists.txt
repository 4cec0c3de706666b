cmake_minimum_required(VERSION 3.28)
project(Quench VERSION 0.1.0 LANGUAGES NONE)

if(NOT PROJECT_IS_TOP_LEVEL)
    include(cmake/Subproject.cmake)
    return()
endif()

option(QUENCH_BUILD_TESTS "Build the tests" ON)
option(QUENCH_BOOTSTRAP "Run tools/bootstrap for Halide and ONNX if they are not found" OFF)

enable_language(C CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include(cmake/Dependencies.cmake)

# Exact results need every float operation rounded by itself.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers)

# One library from the sources of the calling folder.
function(quench_add_component name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(${name} STATIC ${sources})
    target_include_directories(${name} PUBLIC "${PROJECT_SOURCE_DIR}")
endfunction()

add_subdirectory(graph)
add_subdirectory(generators)
add_subdirectory(schedules)
add_subdirectory(importer)
add_subdirectory(compiler)

# What uses the compiler.
add_subdirectory(apps)
include(cmake/Package.cmake)
if(QUENCH_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
