# quench_add_model(<target> MODEL <file> [options]): an ONNX model in, a target to link out. See docs/cmake.md.
#
# Whoever includes this file sets the global property QUENCH_COMMAND to the path of its own quench command.
include_guard(GLOBAL)
cmake_policy(VERSION 3.21...3.28)

set(QUENCH_EXECUTABLE "" CACHE FILEPATH "A quench command that runs on this machine, in place of the package's own")

# The value of --arch for the platform that is being built for.
function(_quench_architecture result)
    set(platform "${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}")
    if(CMAKE_SIZEOF_VOID_P EQUAL 4)
        string(APPEND platform ", 32-bit")
    endif()
    if(platform MATCHES "^Linux on (x86_64|AMD64|amd64)$")
        set(${result} x86-64 PARENT_SCOPE)
    elseif(platform MATCHES "^Linux on (aarch64|arm64|ARM64)$")
        set(${result} arm64 PARENT_SCOPE)
    else()
        message(FATAL_ERROR "quench_add_model: cannot compile for ${platform}. Quench supports 64-bit Linux on x86_64 "
                            "and aarch64")
    endif()
endfunction()

# The value of --cc: the project's C compiler, with what makes it a cross compiler. Empty if there is none.
function(_quench_c_compiler result)
    if(NOT CMAKE_C_COMPILER)
        return()
    endif()
    string(STRIP "${CMAKE_C_COMPILER} ${CMAKE_C_COMPILER_ARG1}" command)
    if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
        string(APPEND command " ${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET}")
    endif()
    if(CMAKE_SYSROOT)
        string(APPEND command " \"--sysroot=${CMAKE_SYSROOT}\"")
    endif()
    set(${result} "${command}" PARENT_SCOPE)
endfunction()

function(quench_add_model target)
    # A keyword is its option's name in capitals, or the plural of that.
    set(flags BGR EXE FALLBACK INTEGER_INPUTS INTEGER_OUTPUTS NO_FUSE REQUIRE_INTEGER SHARED)
    set(values CC NAME OPTIMIZE PIXELS PRESET SCHEDULE TIME_LIMIT)
    set(lists BIND DIMS EMIT KEEP KNOBS MEAN ONLY PARAMS SHAPES STD TARGETS)
    cmake_parse_arguments(PARSE_ARGV 1 ARG "${flags}" "MODEL;${values}" "${lists}")
    if(DEFINED ARG_UNPARSED_ARGUMENTS)
        list(JOIN ARG_UNPARSED_ARGUMENTS " " unknown)
        string(REPLACE ";" ", " known "MODEL;${values};${lists};${flags}")
        message(FATAL_ERROR "quench_add_model(${target}): unknown arguments: ${unknown}. The keywords are ${known}")
    elseif(DEFINED ARG_KEYWORDS_MISSING_VALUES)
        message(FATAL_ERROR "quench_add_model(${target}): no value follows ${ARG_KEYWORDS_MISSING_VALUES}")
    elseif(NOT DEFINED ARG_MODEL)
        message(FATAL_ERROR "quench_add_model(${target}): MODEL <file> is required")
    endif()

    if(NOT DEFINED ARG_NAME)
        string(MAKE_C_IDENTIFIER "${target}" ARG_NAME)
    endif()
    if(NOT DEFINED ARG_CC)
        _quench_c_compiler(ARG_CC)
    endif()
    set(schedule_target "")
    if(TARGET "${ARG_SCHEDULE}")
        set(schedule_target "${ARG_SCHEDULE}")
        set(ARG_SCHEDULE "$<TARGET_FILE:${schedule_target}>")
    endif()
    _quench_architecture(architecture)
    set(options "")
    if(NOT DEFINED ARG_TARGETS)
        list(APPEND options "--arch=${architecture}")
    endif()
    foreach(keyword IN LISTS flags values lists)
        string(REGEX REPLACE "^(DIM|KNOB|PARAM|SHAPE|TARGET)S$" "\\1" option "${keyword}")
        string(REPLACE "_" "-" option "--${option}")
        string(TOLOWER "${option}" option)
        if(NOT DEFINED ARG_${keyword})
            continue()
        elseif(NOT keyword IN_LIST flags)
            foreach(value IN LISTS ARG_${keyword})
                string(REPLACE ";" "$<SEMICOLON>" value "${value}") # TensorFlow's exporters join names with it
                list(APPEND options "${option}=${value}")
            endforeach()
        elseif(ARG_${keyword})
            list(APPEND options "${option}")
        endif()
    endforeach()

    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.quench")
    set(archive "${folder}/lib${ARG_NAME}.a")
    set(outputs "${archive}" "${folder}/${ARG_NAME}.h" "${folder}/${ARG_NAME}.hpp")
    add_library(${target} INTERFACE)
    if(ARG_EXE)
        list(APPEND outputs "${folder}/${ARG_NAME}")
        set_property(TARGET ${target} PROPERTY QUENCH_EXE "${folder}/${ARG_NAME}")
    endif()
    if(ARG_SHARED)
        list(APPEND outputs "${folder}/lib${ARG_NAME}.so")
        set_property(TARGET ${target} PROPERTY QUENCH_SHARED "${folder}/lib${ARG_NAME}.so")
    endif()

    get_property(command GLOBAL PROPERTY QUENCH_COMMAND)
    if(QUENCH_EXECUTABLE)
        set(command "${QUENCH_EXECUTABLE}")
    endif()
    get_filename_component(model "${ARG_MODEL}" ABSOLUTE)
    # The depfile adds the model's external data and the files that options name.
    add_custom_command(
        OUTPUT ${outputs}
        COMMAND "${command}" compile "${model}" -o "${folder}" --depfile "${folder}/${ARG_NAME}.d" ${options}
        DEPENDS "${model}" "${command}" ${schedule_target}
        DEPFILE "${folder}/${ARG_NAME}.d"
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
        COMMENT "Compiling the model ${target}"
        USES_TERMINAL VERBATIM)
    add_custom_target(${target}.compile ALL DEPENDS ${outputs})
    if(TARGET quench_command)
        add_dependencies(${target}.compile quench_command)
    endif()

    add_dependencies(${target} ${target}.compile)
    target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
    target_link_libraries(${target} INTERFACE "${archive}" m pthread)
endfunction()
