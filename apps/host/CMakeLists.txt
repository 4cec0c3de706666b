quench_add_component(quench_host)
target_link_libraries(quench_host PUBLIC quench_compiler quench_harness ${CMAKE_DL_LIBS})
