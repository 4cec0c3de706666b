add_library(quench_test_main STATIC main.cpp)
target_link_libraries(quench_test_main PUBLIC doctest::doctest)
target_compile_definitions(quench_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

add_library(quench_test_support STATIC compiled_graph.cpp model.cpp model_file.cpp)
target_link_libraries(quench_test_support PUBLIC quench_host doctest::doctest PRIVATE ONNX::onnx)
