quench_add_component(quench_graph)
target_link_libraries(quench_graph PUBLIC fmt::fmt)
