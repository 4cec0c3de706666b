#include "schedules/peak.h"

#include "generators/product.h"
#include "graph/error.h"
#include "schedules/hand.h"
#include "schedules/matrix_tiles.h"

#include <chrono>

namespace quench {
namespace {

/// Whatever else runs on the machine can only slow a run down.
double least_seconds(const std::function<void()> &run) {
    using Clock = std::chrono::steady_clock;
    Clock::duration least = Clock::duration::max();
    for (const auto end = Clock::now() + std::chrono::milliseconds(150); Clock::now() < end;) {
        const auto start = Clock::now();
        run();
        least = std::min(least, Clock::now() - start);
    }
    return std::chrono::duration<double>(least).count();
}

} // namespace

Type fastest_factor_type(const Target &target) {
    return target.multiply == Multiply::mixed_bytes    ? Type::u8
           : target.multiply == Multiply::signed_bytes ? Type::s8
                                                       : Type::s16;
}

std::string multiply_instruction(const Target &target, Type factor_type, bool uses_matrix) {
    if (uses_matrix) return "tdpbusd";
    const bool is_arm = target.architecture == Architecture::arm64;
    if (is_float(factor_type) && (is_arm || target.level >= CpuLevel::avx2)) return is_arm ? "fmla" : "vfmadd";
    if (is_float(factor_type)) return factor_type == Type::f32 ? "mulps" : "mulpd";
    if (is_arm) return factor_type == Type::s16 ? "smlal" : "sdot";
    if (target.multiply == Multiply::mixed_bytes) return factor_type == Type::s16 ? "vpdpwssd" : "vpdpbusd";
    return factor_type == Type::s16 ? "pmaddwd" : "pmaddubsw";
}

double peak_gmacs(const Target &target, Type factor_type) try {
    const ProductSpec product{.factor_type = factor_type, .lanes = target.lanes(), .group = group_of(factor_type)};
    const bool uses_matrix = target.has_matrix_unit() && factor_type == Type::u8;
    const int channels = (uses_matrix ? 2 : target.vector_registers / 8) * product.lanes;
    const int pixels = uses_matrix ? 2 * matrix_rows : target.vector_registers == 32 ? 6 : 5;
    constexpr int steps = 64, repeats = 256;

    Halide::ImageParam factors(halide_type(factor_type), 1),
        weights(halide_type(factor_type == Type::u8 ? Type::s8 : factor_type), 1),
        bias(factor_type == Type::f32 ? Halide::Float(32) : Halide::Int(32), 1);
    const Halide::RDom r(0, product.group, 0, steps, 0, repeats);
    const Halide::Var channel, pixel;
    const Halide::Expr vector = channel / product.lanes * steps + r[1];
    Halide::Func sums, output;
    sums(channel, pixel) = bias(channel);
    sums(channel, pixel) +=
        ProductTerms::multiply(factors((pixel * steps + r[1]) * product.group + r[0]),
                               weights((vector * product.lanes + channel % product.lanes) * product.group + r[0]));
    output(channel, pixel) = sums(channel, pixel);
    output.bound(channel, 0, channels)
        .bound(pixel, 0, pixels)
        .vectorize(channel, product.lanes)
        .unroll(channel)
        .unroll(pixel);
    sums.compute_at(output, Halide::Var::outermost());
    if (uses_matrix) {
        schedule_matrix_tiles(sums, {pixel}, matrix_rows);
        output.add_custom_lowering_pass(matrix_tile_extractor(pixels, 1).release());
    } else {
        schedule_register_tile(sums, {pixel}, product);
    }
    factors.dim(0).set_min(0);
    weights.dim(0).set_min(0);

    const auto zeros = [&](const Halide::ImageParam &operand, int count) {
        Halide::Buffer<> buffer(operand.type(), count * steps * product.group);
        std::memset(buffer.data(), 0, buffer.size_in_bytes());
        return buffer;
    };
    Halide::Buffer<> a = zeros(factors, pixels), b = zeros(weights, channels), c = zeros(bias, channels);
    Halide::Buffer<> result(output.type(), channels, pixels);
    const Halide::Callable kernel = output.compile_to_callable({factors, weights, bias}, Halide::Target(target.halide));
    return double(channels * pixels * product.group * steps * repeats) /
           least_seconds([&] { kernel(a, b, c, result); }) / 1e9;
} catch (const Halide::Error &error) {
    throw InternalError(error.what());
}

double peak_read_rate(int64_t bytes) {
    // The C library searches with the widest vectors that the CPU has.
    const std::string memory(bytes, 'a');
    return double(bytes) / least_seconds([&] { invariant(memory.find('b') == std::string::npos, "memory changed"); }) /
           1e9;
}

} // namespace quench
