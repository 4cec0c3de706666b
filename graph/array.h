// A tensor's value: a weight, an input or a result.
#pragma once
#include "graph/type.h"

#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace quench {

/// Dense and row-major, in the host's byte order.
struct Array {
    Type type = Type::f32;
    std::vector<int64_t> shape;
    std::vector<std::byte> bytes;

    static Array zeros(Type type, std::vector<int64_t> shape) {
        size_t size = size_of(type);
        for (const int64_t extent : shape) size *= extent;
        return {type, std::move(shape), std::vector<std::byte>(size)};
    }

    /// Converts each value to `type`.
    template <typename T> static Array of(Type type, std::vector<int64_t> shape, const std::vector<T> &values) {
        Array array = zeros(type, std::move(shape));
        with_storage_type(type, [&]<typename Stored>(Stored) {
            const std::span<Stored> elements = array.as<Stored>();
            for (size_t i = 0; i < elements.size(); i++) elements[i] = Stored(values.at(i));
        });
        return array;
    }

    int64_t size() const { return int64_t(bytes.size()) / size_of(type); }

    /// `T` must be the storage type.
    template <typename T> std::span<T> as() { return {reinterpret_cast<T *>(bytes.data()), bytes.size() / sizeof(T)}; }
    template <typename T> std::span<const T> as() const {
        return {reinterpret_cast<const T *>(bytes.data()), bytes.size() / sizeof(T)};
    }

    /// A copy of the elements, converted to `T`.
    template <typename T> std::vector<T> to() const {
        return with_storage_type(type, [&]<typename Stored>(Stored) {
            const std::span<const Stored> elements = as<Stored>();
            return std::vector<T>(elements.begin(), elements.end());
        });
    }
};

} // namespace quench
