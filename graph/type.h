// Element types.
#pragma once
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace quench {

/// A boolean is stored as one byte, 0 or 1.
enum class Type : uint8_t { boolean, u8, s8, u16, s16, u32, s32, u64, s64, f16, f32, f64 };

/// Calls `f` with a zero of the C++ type that stores `type`.
template <typename F> decltype(auto) with_storage_type(Type type, F &&f) {
    switch (type) {
    case Type::boolean:
    case Type::u8: return f(uint8_t{});
    case Type::s8: return f(int8_t{});
    case Type::u16: return f(uint16_t{});
    case Type::s16: return f(int16_t{});
    case Type::u32: return f(uint32_t{});
    case Type::s32: return f(int32_t{});
    case Type::u64: return f(uint64_t{});
    case Type::s64: return f(int64_t{});
    case Type::f16: return f(_Float16{});
    case Type::f32: return f(float{});
    case Type::f64: break;
    }
    return f(double{});
}

inline int size_of(Type type) {
    return with_storage_type(type, [](auto zero) { return int(sizeof(zero)); });
}
inline bool is_float(Type type) { return type == Type::f16 || type == Type::f32 || type == Type::f64; }
inline bool is_integer(Type type) { return type != Type::boolean && !is_float(type); }
inline bool is_byte(Type type) { return type == Type::u8 || type == Type::s8; }
inline bool is_signed(Type type) {
    return with_storage_type(type, [](auto zero) { return !std::is_unsigned_v<decltype(zero)>; });
}

/// As NumPy names it: "uint8", "float32", "bool".
inline std::string_view name_of(Type type) {
    constexpr std::string_view names[] = {"bool",  "uint8",  "int8",  "uint16",  "int16",   "uint32",
                                          "int32", "uint64", "int64", "float16", "float32", "float64"};
    return names[int(type)];
}

} // namespace quench
