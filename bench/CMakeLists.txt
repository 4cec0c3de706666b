if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_library(hide_avx512 MODULE hide_avx512.c)
endif()
