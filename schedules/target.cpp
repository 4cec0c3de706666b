#include "schedules/target.h"

#include "graph/error.h"

extern "C" {
#include "runtime/cpu.h"
}

#include <Halide.h>

#include <algorithm>

namespace quench {
namespace {

using Features = Halide::Target;

const std::vector<std::pair<std::string, std::string>> halide_targets = {
    {"x86-64-amx", "x86-64-linux-avx512_sapphirerapids-avx512_zen4-avx512_cannonlake-avx512_skylake-avx512-avx2-avx-"
                   "f16c-fma-sse41"},
    {"x86-64-vnni", "x86-64-linux-avx512_zen4-avx512_cannonlake-avx512_skylake-avx512-avx2-avx-f16c-fma-sse41"},
    {"x86-64-avx512", "x86-64-linux-avx512_skylake-avx512-avx2-avx-f16c-fma-sse41"},
    {"x86-64-avx2", "x86-64-linux-avx2-avx-f16c-fma-sse41-tune_znver3"},
    {"x86-64", "x86-64-linux"},
    {"arm64-dot", "arm-64-linux-arm_dot_prod"},
    {"arm64", "arm-64-linux"},
};

/// A library must never meet an instruction that its CPU check (runtime/cpu.c) did not ask for.
void require_checked_features(const std::string &name, const Halide::Target &target) {
    std::vector<Features::Feature> allowed = {Features::StrictFloat, Features::EnableLLVMLoopOpt};
    if (target.arch == Features::ARM) {
        allowed.push_back(Features::ARMDotProd);
    } else {
        allowed.insert(allowed.end(),
                       {Features::SSE41, Features::AVX, Features::AVX2, Features::FMA, Features::F16C, Features::AVX512,
                        Features::AVX512_Skylake, Features::AVX512_Zen4, Features::AVX512_SapphireRapids});
        if (target.features_any_of({Features::AVX512_Zen4, Features::AVX512_SapphireRapids}))
            allowed.push_back(Features::AVX512_Cannonlake);
    }
    std::vector<std::string> known, unknown;
    for (int i = 0; i < Features::FeatureEnd; i++) {
        const auto feature = Features::Feature(i);
        if (std::ranges::count(allowed, feature) > 0)
            known.push_back(Features::feature_to_name(feature));
        else if (target.has_feature(feature))
            unknown.push_back(Features::feature_to_name(feature));
    }
    if (!unknown.empty()) {
        refuse("target '{}' has {}, which a library cannot check its CPU for or provide: expected only {}", name,
               fmt::join(unknown, ", "), fmt::join(known, ", "));
    }
}

CpuLevel level_of(const Halide::Target &target) {
    if (target.has_feature(Features::ARMDotProd)) return CpuLevel::arm_dot;
    if (target.has_feature(Features::AVX512_SapphireRapids)) return CpuLevel::amx;
    if (target.has_feature(Features::AVX512_Zen4)) return CpuLevel::avx512_vnni;
    if (target.features_any_of({Features::AVX512, Features::AVX512_Skylake})) return CpuLevel::avx512;
    if (target.features_any_of({Features::AVX2, Features::FMA, Features::F16C})) return CpuLevel::avx2;
    if (target.has_feature(Features::AVX)) return CpuLevel::avx;
    return target.has_feature(Features::SSE41) ? CpuLevel::sse41 : CpuLevel::baseline;
}

Target describe(const std::string &name, const std::string &halide) {
    const Halide::Target parsed(halide);
    const bool is_arm = parsed.arch == Features::ARM;
    if ((!is_arm && parsed.arch != Features::X86) || parsed.bits != 64 || parsed.os != Features::Linux ||
        parsed.has_gpu_feature()) {
        refuse("target '{}' is not supported: expected a 64-bit x86 or Arm CPU under Linux", name);
    }
    require_checked_features(name, parsed);
    Target target{name, halide, is_arm ? Architecture::arm64 : Architecture::x86_64, level_of(parsed)};
    const bool is_wide = !is_arm && target.level >= CpuLevel::avx512;
    target.vector_bytes = is_wide ? 64 : target.level == CpuLevel::avx2 ? 32 : 16;
    target.vector_registers = is_wide || is_arm ? 32 : 16;
    target.multiply = target.level == CpuLevel::arm_dot       ? Multiply::signed_bytes
                      : target.level >= CpuLevel::avx512_vnni ? Multiply::mixed_bytes
                                                              : Multiply::words;
    return target;
}

} // namespace

const std::vector<Target> &named_targets() {
    static const std::vector<Target> targets = [] {
        std::vector<Target> described;
        described.reserve(halide_targets.size());
        for (const auto &[name, halide] : halide_targets) described.push_back(describe(name, halide));
        return described;
    }();
    return targets;
}

std::vector<Target> variants_of(Architecture architecture) {
    std::vector<Target> variants = named_targets();
    std::erase_if(variants, [&](const Target &target) { return target.architecture != architecture; });
    return variants;
}

Target parse_target(const std::string &name) {
    std::vector<std::string> names = {"host"};
    for (const Target &target : named_targets()) {
        if (target.name == name || (name == "host" && host_can_run(target))) return target;
        names.push_back(target.name);
    }
    // No supported CPU has vectors of a length to choose, and Halide fails on a length that is no number.
    if (name.empty() || name.find("vector_bits") != name.npos || !Halide::Target::validate_target_string(name)) {
        refuse("unknown target '{}': expected {}, or a Halide target", name, fmt::join(names, ", "));
    }
    try {
        return describe(name, Halide::Target(name).to_string());
    } catch (const Halide::Error &) {
        refuse("target '{}' has a feature of another architecture", name);
    }
}

bool host_can_run(const Target &target) {
    const bool is_arm = Halide::get_host_target().arch == Features::ARM;
    return is_arm == (target.architecture == Architecture::arm64) && quench_cpu_can_run(quench_cpu_level(target.level));
}

} // namespace quench
