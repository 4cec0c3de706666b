// What each Op means, on constants. Folding and the evaluation of constant tensors share it.
#pragma once
#include "graph/formula.h"

#include <span>

namespace quench {

/// Rounds or wraps each value to what `type` can hold.
void normalize(Type type, std::span<Scalar> values);

/// Computes an Op from `cast` to `atanh` on each position. `from` is the type of the last operand. The result may be
/// an operand too.
void compute(Op op, Type from, Type to, const std::vector<const Scalar *> &operands, std::span<Scalar> result);

} // namespace quench
