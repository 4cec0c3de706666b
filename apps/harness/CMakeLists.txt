add_library(quench_harness STATIC compare.c files.c problem.c session.c tensor.c timing.c)
target_include_directories(quench_harness PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(quench_harness PUBLIC m)
