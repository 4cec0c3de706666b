add_executable(quench-generators operator_generator.cpp composition.cpp)
target_link_libraries(quench-generators PRIVATE quench_host Halide::Generator)
target_precompile_headers(quench-generators REUSE_FROM quench_generators)
# A user's schedule calls back into the program that loads it.
set_target_properties(quench-generators PROPERTIES ENABLE_EXPORTS ON DEFINE_SYMBOL "")
