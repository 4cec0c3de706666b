/* Which of a library's variants this CPU can run. */
#ifndef QUENCH_CPU_H
#define QUENCH_CPU_H

/* In the order of the compiler's CpuLevel. Each level includes the earlier ones of its architecture. */
typedef enum quench_cpu_level {
    QUENCH_CPU_BASELINE,
    QUENCH_CPU_SSE41,
    QUENCH_CPU_AVX,
    QUENCH_CPU_AVX2,
    QUENCH_CPU_AVX512,
    QUENCH_CPU_AVX512_VNNI,
    QUENCH_CPU_ARM_DOT
} quench_cpu_level;

/* The highest level that both the CPU and the operating system support. */
quench_cpu_level quench_host_level(void);

#endif
