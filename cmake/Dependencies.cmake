# Finds the libraries that the compiler is built on. Packages on CMAKE_PREFIX_PATH come before those that
# tools/bootstrap installs.

macro(quench_search_bootstrapped_tools)
    file(GLOB quench_halide_wheel "${QUENCH_TOOLS}/venv/lib/python3*/site-packages/halide/lib*/cmake")
    list(APPEND CMAKE_PREFIX_PATH "${QUENCH_TOOLS}/onnx" ${quench_halide_wheel})
endmacro()

if("$ENV{XDG_CACHE_HOME}" STREQUAL "")
    set(QUENCH_TOOLS "$ENV{HOME}/.cache/quench-tools")
else()
    set(QUENCH_TOOLS "$ENV{XDG_CACHE_HOME}/quench-tools")
endif()

find_package(Protobuf REQUIRED)
find_package(fmt REQUIRED)

quench_search_bootstrapped_tools()
if(QUENCH_BOOTSTRAP)
    find_package(Halide 21 QUIET COMPONENTS Halide)
    find_package(ONNX 1.24 QUIET)
    if(NOT Halide_FOUND OR NOT ONNX_FOUND)
        execute_process(COMMAND "${PROJECT_SOURCE_DIR}/tools/bootstrap" python onnx COMMAND_ERROR_IS_FATAL ANY)
        quench_search_bootstrapped_tools()
    endif()
endif()
find_package(Halide 21 REQUIRED COMPONENTS Halide)
find_package(ONNX 1.24 REQUIRED)
