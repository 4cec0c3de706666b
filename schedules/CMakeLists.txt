add_library(quench_cpu STATIC ../runtime/cpu.c)

quench_add_component(quench_schedules)
target_link_libraries(quench_schedules PRIVATE quench_cpu)
target_link_libraries(quench_schedules PUBLIC quench_generators)
target_link_libraries(quench_schedules PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(scheduled_kernel.cpp PROPERTIES COMPILE_DEFINITIONS "QUENCH_VERSION=\"${PROJECT_VERSION}\"")
target_precompile_headers(quench_schedules REUSE_FROM quench_generators)
