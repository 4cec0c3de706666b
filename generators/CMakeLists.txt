quench_add_component(quench_generators)
target_link_libraries(quench_generators PUBLIC quench_graph Halide::Halide)
target_precompile_headers(quench_generators PRIVATE <Halide.h>)
