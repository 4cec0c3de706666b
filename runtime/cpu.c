#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include "cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct cpuid_leaf {
    unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

/* All zero if the CPU has no such leaf. */
static cpuid_leaf read_leaf(unsigned number, unsigned subleaf) {
    cpuid_leaf leaf = {0, 0, 0, 0};
    __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

/* The registers that the operating system saves on a context switch. */
__attribute__((target("xsave"))) static unsigned saved_state(void) { return (unsigned)__builtin_ia32_xgetbv(0); }

static int has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* LLVM compiles each level for a whole CPU generation, so a level asks for all of that generation's instructions that
   a compiler emits by itself. */
static quench_cpu_level detect_level(void) {
    const unsigned ymm_state = 0x06, zmm_state = 0xe6, tile_state = 0x60000;
    const unsigned fp16_and_amx = 0x3c00000, vnni_and_bf16 = 0x30; /* which older compilers have no names for */
    const cpuid_leaf basic = read_leaf(1, 0), structured = read_leaf(7, 0), extended = read_leaf(0x80000001, 0);

    if (!has(basic.ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1)) return QUENCH_CPU_BASELINE;
    if (!has(basic.ecx, bit_SSE4_2 | bit_POPCNT | bit_AVX | bit_OSXSAVE) || !has(saved_state(), ymm_state)) {
        return QUENCH_CPU_SSE41;
    }
    if (!has(basic.ecx, bit_FMA | bit_F16C | bit_MOVBE) || !has(structured.ebx, bit_AVX2 | bit_BMI | bit_BMI2) ||
        !has(extended.ecx, bit_LZCNT)) {
        return QUENCH_CPU_AVX;
    }
    if (!has(structured.ebx, bit_AVX512F | bit_AVX512CD | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) ||
        !has(saved_state(), zmm_state)) {
        return QUENCH_CPU_AVX2;
    }
    if (!has(structured.ebx, bit_AVX512IFMA) ||
        !has(structured.ecx,
             bit_AVX512VNNI | bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ | bit_GFNI)) {
        return QUENCH_CPU_AVX512;
    }
    if (!has(structured.edx, fp16_and_amx) || !has(read_leaf(7, 1).eax, vnni_and_bf16) ||
        !has(saved_state(), tile_state)) {
        return QUENCH_CPU_AVX512_VNNI;
    }
    return QUENCH_CPU_AMX;
}

/* Tiles make signal frames larger, so Linux refuses if some thread's signal stack is too small for them. */
static int may_use(quench_cpu_level level) {
    enum { request_permission = 0x1023, tile_data = 18 };
    static int known = -1;
    if (level != QUENCH_CPU_AMX) return 1;
    int answer = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (answer < 0) {
        /* All threads go by the first answer, as the variant decides the workspace's size. */
        const int granted = syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
        if (__atomic_compare_exchange_n(&known, &answer, granted, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            answer = granted;
    }
    return answer;
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

/* Halide compiles dot products for Armv8.2, which includes Armv8.1's rounding multiply-adds. */
static quench_cpu_level detect_level(void) {
    const unsigned long wanted = HWCAP_ASIMDDP | HWCAP_ASIMDRDM;
    return (getauxval(AT_HWCAP) & wanted) == wanted ? QUENCH_CPU_ARM_DOT : QUENCH_CPU_BASELINE;
}

static int may_use(quench_cpu_level level) { return level != QUENCH_CPU_AMX; }
#endif

int quench_cpu_can_run(quench_cpu_level level) {
    /* Remembered, as a virtual machine takes longer over CPUID than a small model over a run. */
    static int known = -1;
    int highest = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (highest < 0) {
        highest = (int)detect_level();
        __atomic_store_n(&known, highest, __ATOMIC_RELAXED);
    }
    return (int)level <= highest && may_use(level);
}
