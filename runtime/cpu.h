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
    QUENCH_CPU_AMX,
    QUENCH_CPU_ARM_DOT
} quench_cpu_level;

/* Whether both the CPU and the operating system support a level of this architecture. Asking about AMX also gets the
   process Linux's leave to use it. */
int quench_cpu_can_run(quench_cpu_level level);

#endif
