// How lowerings pass numbers to the C routines in runtime/routines/.
#pragma once
#include "graph/type.h"

namespace quench {

/// Routines compute in three types. This is the one that holds the values of `type` (the bits, for uint64).
inline Type routine_type(Type type) {
    if (!is_float(type)) return Type::s64;
    return type == Type::f64 ? Type::f64 : Type::f32;
}

/// The scalar that tells a routine which of them it is given. Some also take int32.
inline int routine_type_code(Type type) {
    if (!is_float(type)) return type == Type::s32 ? 3 : 2;
    return type == Type::f64 ? 1 : 0;
}

} // namespace quench
