add_library(quench_fuzz_targets STATIC targets/model.cpp targets/mutation.cpp targets/parsers.cpp
                                       ../../apps/quench/option_values.cpp)
target_link_libraries(quench_fuzz_targets PUBLIC quench_workbench ONNX::onnx)
target_link_libraries(test_fuzz PRIVATE quench_fuzz_targets)

# Only the sanitize preset links libFuzzer. The others compile its entry points for the warnings and the linter.
add_custom_target(fuzzers)
foreach(fuzzer IN ITEMS fuzz_model fuzz_parsers)
    if(CMAKE_BUILD_TYPE STREQUAL "Sanitize")
        add_executable(${fuzzer} targets/${fuzzer}.cpp)
        target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${fuzzer} OBJECT targets/${fuzzer}.cpp)
    endif()
    target_link_libraries(${fuzzer} PRIVATE quench_fuzz_targets)
    add_dependencies(fuzzers ${fuzzer})
endforeach()
