# What the sanitize preset adds to its flags. One build serves the unit tests and the fuzzers, and it is mostly time
# spent compiling, so only the code that is fuzzed is optimized and reports its coverage.
foreach(target IN ITEMS quench_graph quench_importer_archive quench_compiler quench_harness quench_workbench
                        quench_fuzz_targets)
    target_compile_options(${target} PRIVATE -O1 -fsanitize=fuzzer-no-link)
endforeach()

foreach(target IN ITEMS quench_graph quench_importer_archive quench_compiler test_compiler test_importer test_operators)
    target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <deque> <filesystem> <fmt/format.h> <functional>
                              <map> <memory> <numeric> <optional> <ranges> <set> <span> <unordered_map> <variant>)
endforeach()
