quench_add_component(quench_schedules)
target_link_libraries(quench_schedules PUBLIC quench_graph PRIVATE Halide::Halide)
target_precompile_headers(quench_schedules PRIVATE <Halide.h>)
