target_sources(test_runtime PRIVATE ../../runtime/pool.c ../../runtime/workers.c)
