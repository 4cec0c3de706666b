target_sources(test_runtime PRIVATE ../../runtime/cpu.c ../../runtime/pool.c ../../runtime/workers.c)
