// What schedules and weight packing need to know about an instruction set.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

namespace quench {

enum class Architecture : uint8_t { x86_64, arm64 };

/// The fastest exact way that a target has to sum products of bytes.
enum class Multiply : uint8_t {
    words,        ///< pairs of int16: pmaddwd, smlal
    mixed_bytes,  ///< quads of uint8 x int8: vpdpbusd
    signed_bytes, ///< quads of int8 x int8: sdot
};

/// What a CPU must have to run a target's code. Each x86 level includes those before it.
enum class CpuLevel : uint8_t { baseline, sse41, avx, avx2, avx512, avx512_vnni, amx, arm_dot };

/// A matrix unit takes up to this many pixels, and as many groups of 4 inputs, in one instruction.
constexpr int matrix_rows = 16;

struct Target {
    std::string name;   ///< as --target spells it, but never "host"
    std::string halide; ///< the Halide target string
    Architecture architecture;
    CpuLevel level;
    int vector_bytes, vector_registers;
    Multiply multiply;

    /// 32-bit lanes in a vector.
    int lanes() const { return vector_bytes / 4; }
    bool has_matrix_unit() const { return level == CpuLevel::amx; }
    /// Whether LLVM rounds a vector of floats to integers in one instruction.
    bool rounds_at_once() const { return architecture == Architecture::x86_64; }
};

/// "host", a named target such as "x86-64-avx2", or a Halide target. Refuses anything else.
Target parse_target(const std::string &name);
/// Best first within each architecture.
const std::vector<Target> &named_targets();
/// The named targets of an architecture, best first.
std::vector<Target> variants_of(Architecture architecture);
bool host_can_run(const Target &target);

} // namespace quench
