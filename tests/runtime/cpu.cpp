#include "schedules/target.h"
#include "tests/support/refusal.h"

namespace quench::testing {
namespace {

#ifdef __x86_64__
TEST_CASE("the CPU check agrees with the C compiler's") {
    CHECK(host_can_run(parse_target("x86-64")));
    CHECK(host_can_run(parse_target("x86-64-avx2")) == bool(__builtin_cpu_supports("x86-64-v3")));
    CHECK(host_can_run(parse_target("x86-64-avx512")) == bool(__builtin_cpu_supports("x86-64-v4")));
    CHECK(host_can_run(parse_target("x86-64-vnni")) ==
          (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi2")));
    CHECK((!host_can_run(parse_target("x86-64-amx")) || __builtin_cpu_supports("avx512bf16")));
    CHECK(!host_can_run(parse_target("arm64")));
}
#endif

TEST_CASE("a Halide target may have only features that the CPU check covers") {
    for (const std::string feature :
         {"avx512_zen5", "avx512_cannonlake", "avx512_knl", "avxvnni", "fma4", "no_asserts", "profile"}) {
        CHECK(refusal_of([&] { parse_target("x86-64-linux-avx2-" + feature); }) ==
              doctest::Contains(("has " + feature + ",").c_str()));
    }
    for (const std::string feature : {"sve2", "arm_fp16", "armv84a"}) {
        CHECK(refusal_of([&] { parse_target("arm-64-linux-" + feature); }) ==
              doctest::Contains(("has " + feature + ",").c_str()));
    }
    for (const std::string mixed : {"x86-64-linux-arm_dot_prod", "arm-64-linux-avx2"}) {
        CHECK(refusal_of([&] { parse_target(mixed); }) == doctest::Contains("a feature of another architecture"));
    }
    CHECK(refusal_of([] { parse_target("vector_bits_x"); }) == doctest::Contains("unknown target"));
    CHECK(parse_target("x86-64-linux-sse41").level == CpuLevel::sse41);
    CHECK(parse_target("x86-64-linux-fma-tune_znver2").level == CpuLevel::avx2);
    CHECK(parse_target("x86-64-linux-avx512_skylake").level == CpuLevel::avx512);
    CHECK(parse_target("x86-64-linux-avx512_sapphirerapids").level == CpuLevel::amx);
    CHECK(parse_target("arm-64-linux-arm_dot_prod").level == CpuLevel::arm_dot);
}

} // namespace
} // namespace quench::testing
