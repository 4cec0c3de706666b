# quench_add_schedule(<target> <source>...): a C++ schedule, for quench_add_model(... SCHEDULE <target>). See
# docs/scheduling.md.
include_guard(GLOBAL)

# Whoever includes this file calls this. It also defines Quench::generators, for add_halide_library(... FROM).
function(_quench_use_prefix prefix version)
    set_property(GLOBAL PROPERTY QUENCH_INCLUDE_DIR "${prefix}/include/quench")
    set_property(GLOBAL PROPERTY QUENCH_VERSION "${version}")
    if(NOT TARGET Quench::generators)
        add_executable(Quench::generators IMPORTED GLOBAL)
        set_property(TARGET Quench::generators PROPERTY IMPORTED_LOCATION "${prefix}/bin/quench-generators")
    endif()
endfunction()

function(quench_add_schedule target)
    if(CMAKE_CROSSCOMPILING)
        message(FATAL_ERROR "quench_add_schedule(${target}): a schedule runs inside the compiler, so build it in a "
                            "project for this machine, and pass its file as SCHEDULE")
    endif()
    get_property(headers GLOBAL PROPERTY QUENCH_INCLUDE_DIR)
    get_property(version GLOBAL PROPERTY QUENCH_VERSION)
    # It links nothing: the program that loads it has Halide and Quench.
    add_library(${target} MODULE ${ARGN})
    target_include_directories(${target} SYSTEM PRIVATE "${headers}")
    target_compile_definitions(${target} PRIVATE "QUENCH_PLUGIN_VERSION=\"${version}\"")
    target_compile_features(${target} PRIVATE cxx_std_20)
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
    if(TARGET quench_command)
        add_dependencies(${target} quench_command)
    endif()
endfunction()
