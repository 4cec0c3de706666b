// The meaning of each Op, in Halide. Float operations are strict, so that Halide and LLVM leave them as written.
#pragma once
#include "graph/formula.h"

#include <Halide.h>

namespace quench {

Halide::Type halide_type(Type type);
/// As halide_type, but a boolean is a byte.
Halide::Type stored_type(Type type);

Halide::Expr literal_expr(Type type, Scalar value);

/// The value of each symbol and index, by name.
using Bindings = std::map<std::string, Halide::Expr>;
Halide::Expr dim_expr(const Dim &dim, Halide::Type type, const Bindings &bindings);

/// An Op from `cast` to `atanh`, with a result of `type`.
Halide::Expr operation_expr(Op op, Type type, const std::vector<Halide::Expr> &operands);

/// Vectorized float32 functions, good to a few units in the last place.
Halide::Expr vector_exp(const Halide::Expr &x);
Halide::Expr vector_log(const Halide::Expr &x);
Halide::Expr vector_tanh(const Halide::Expr &x);
Halide::Expr vector_erf(const Halide::Expr &x);
Halide::Expr vector_pow(const Halide::Expr &x, const Halide::Expr &y);
Halide::Expr vector_arc(Op op, const Halide::Expr &x); ///< asin, acos or atan
Halide::Expr vector_sine(Op sin_or_cos, const Halide::Expr &x);
/// As vector_tanh, for float64.
Halide::Expr vector_tanh_of_double(const Halide::Expr &x);
/// C's fmodf, exactly.
Halide::Expr vector_remainder(const Halide::Expr &x, const Halide::Expr &y);

} // namespace quench
