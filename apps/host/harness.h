// The C harness, as C++ sees it.
#pragma once
#include "graph/array.h"
#include "graph/error.h"

extern "C" {
#include "apps/harness/compare.h"
#include "apps/harness/files.h"
#include "apps/harness/timing.h"
}

namespace quench {

static_assert(int(Type::boolean) == QUENCH_BOOL && int(Type::f64) == QUENCH_FLOAT64, "the two enums are in one order");

inline void refuse_if(problem found) {
    if (found) throw Refusal(found);
}

/// Shares the array's elements.
inline tensor view_of(const Array &array) {
    if (array.shape.size() > QUENCH_MAX_RANK)
        refuse("a tensor has {} axes; at most {} are supported", array.shape.size(), QUENCH_MAX_RANK);
    tensor view{quench_type(array.type), int32_t(array.shape.size()), {}, const_cast<std::byte *>(array.bytes.data())};
    std::copy(array.shape.begin(), array.shape.end(), view.shape);
    return view;
}

inline Array copy_of(const tensor &t) {
    const auto *bytes = static_cast<const std::byte *>(t.data);
    return {Type(t.type), {t.shape, t.shape + t.rank}, {bytes, bytes + tensor_bytes(&t)}};
}

} // namespace quench
