// A prefetch, for lowering passes. Halide's own is non-temporal, which on Intel's CPUs bypasses the second cache.
#pragma once
#include <Halide.h>

namespace quench {

constexpr int line_bytes = 64;

/// As LLVM counts locality.
enum class CacheLevel : uint8_t { second = 2, first = 3 };

/// An int64, as is `offset`, which is in bytes and may lie outside the buffer.
inline Halide::Expr address_in(const std::string &buffer, const Halide::Expr &offset) {
    return Halide::reinterpret<int64_t>(Halide::Internal::Variable::make(Halide::Handle(), buffer)) + offset;
}

inline Halide::Internal::Stmt fetch_line(const Halide::Expr &address, CacheLevel level) {
    using Halide::Internal::Call;
    constexpr int for_reading = 0, as_data = 1;
    return Halide::Internal::Evaluate::make(
        Call::make(Halide::Int(32), "llvm.prefetch.p0",
                   {Halide::reinterpret(Halide::Handle(), address), for_reading, int(level), as_data}, Call::Extern));
}

} // namespace quench
