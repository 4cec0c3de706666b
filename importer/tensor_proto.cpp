#include "importer/tensor_proto.h"

#include "graph/error.h"
#include "importer/element_type.h"
#include "importer/model_limits.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <fstream>

namespace quench {
namespace {

namespace fs = std::filesystem;
using Bytes = std::vector<std::byte>;

static_assert(std::endian::native == std::endian::little, "ONNX stores tensors little-endian");

int64_t checked_count(const std::vector<int64_t> &extents) {
    const Shape shape(extents.begin(), extents.end());
    check_shape_limits(shape);
    return *element_count(shape).constant();
}

bool lies_in(const fs::path &file, const fs::path &folder) {
    return std::ranges::mismatch(folder, file).in1 == folder.end();
}

fs::path external_file(const std::string &location, const fs::path &model) {
    const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
    std::error_code error;
    const fs::path file = fs::weakly_canonical(folder / location, error);
    if (error) refuse("external data '{}' cannot be read: {}", location, error.message());
    // Download caches make the model and its data links into one other folder.
    if (!lies_in(file, folder) && !lies_in(file, fs::canonical(model).parent_path())) {
        refuse("external data '{}' lies outside the model's folder", location);
    }
    if (!fs::is_regular_file(file, error)) refuse("external data '{}' is missing from the model's folder", location);
    return file;
}

uint64_t byte_count(const onnx::StringStringEntryProto &entry) {
    uint64_t count = 0;
    const char *end = entry.value().data() + entry.value().size();
    const auto [stop, error] = std::from_chars(entry.value().data(), end, count);
    if (error != std::errc() || stop != end) {
        refuse("external data has {} '{}', expected a number of bytes", entry.key(), entry.value());
    }
    return count;
}

Bytes external_bytes(const onnx::TensorProto &tensor, size_t size, const fs::path &model) {
    std::string location;
    uint64_t offset = 0;
    for (const auto &entry : tensor.external_data()) {
        if (entry.key() == "location") location = entry.value();
        if (entry.key() == "offset") offset = byte_count(entry);
        if (entry.key() == "length" && byte_count(entry) != size) {
            refuse("external data has length {}, expected {}", entry.value(), size);
        }
    }
    const fs::path file = external_file(location, model);
    const uint64_t available = fs::file_size(file);
    if (offset > available || size > available - offset) {
        refuse("external data '{}' is too short: it has {} bytes, expected {} from offset {}", location, available,
               size, offset);
    }
    Bytes bytes(size);
    std::ifstream stream(file, std::ios::binary);
    stream.seekg(std::streamoff(offset)).read(reinterpret_cast<char *>(bytes.data()), std::streamsize(size));
    if (!stream) refuse("external data '{}' cannot be read", location);
    return bytes;
}

/// The first `width` bytes of each value.
template <typename Field> Bytes field_bytes(const Field &values, size_t width, size_t size) {
    if (values.size() * width != size) refuse("it holds {} values, expected {}", values.size(), size / width);
    Bytes bytes(size);
    for (int i = 0; i < values.size(); i++) std::memcpy(&bytes[i * width], &values[i], width);
    return bytes;
}

Bytes stored_bytes(const onnx::TensorProto &tensor, Type type, size_t size, const fs::path &file) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL) return external_bytes(tensor, size, file);
    if (tensor.has_raw_data()) {
        const auto raw = std::as_bytes(std::span(tensor.raw_data()));
        if (raw.size() != size) refuse("it holds {} bytes, expected {}", raw.size(), size);
        return {raw.begin(), raw.end()};
    }
    switch (type) {
    case Type::f32: return field_bytes(tensor.float_data(), size_of(type), size);
    case Type::f64: return field_bytes(tensor.double_data(), size_of(type), size);
    case Type::s64: return field_bytes(tensor.int64_data(), size_of(type), size);
    case Type::u32:
    case Type::u64: return field_bytes(tensor.uint64_data(), size_of(type), size);
    default: return field_bytes(tensor.int32_data(), size_of(type), size);
    }
}

/// The first element lies in the lowest bits.
Bytes widen(const Bytes &packed, size_t count, ElementType element) {
    const int bits = element.narrow_bits, sign = is_signed(element.type) ? 1 << (bits - 1) : 0;
    Bytes bytes(count);
    for (size_t i = 0; i < count; i++) {
        const int field = (int(packed[i * bits / 8]) >> (i * bits % 8)) & ((1 << bits) - 1);
        bytes[i] = std::byte((field ^ sign) - sign);
    }
    return bytes;
}

} // namespace

Array array_of(const onnx::TensorProto &tensor, const fs::path &file) {
    const ElementType element = element_type_of(tensor.data_type());
    Array array{element.type, {tensor.dims().begin(), tensor.dims().end()}};
    const size_t count = checked_count(array.shape);
    const size_t size = element.narrow_bits ? (count * element.narrow_bits + 7) / 8 : count * size_of(element.type);
    array.bytes = stored_bytes(tensor, element.type, size, file);
    if (element.narrow_bits) array.bytes = widen(array.bytes, count, element);
    if (element.type == Type::boolean) {
        for (uint8_t &truth : array.as<uint8_t>()) truth = truth != 0;
    }
    return array;
}

Array array_of(const onnx::SparseTensorProto &tensor, const fs::path &file) {
    const std::vector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
    const int64_t count = checked_count(shape);
    const Array values = array_of(tensor.values(), file), indices = array_of(tensor.indices(), file);
    // A value has one index into the flattened tensor, or one for each axis.
    const std::vector<int64_t> extents = indices.shape.size() == 1 ? std::vector{count} : shape;
    if (indices.type != Type::s64 || indices.size() != values.size() * std::ssize(extents)) {
        refuse("it has {} {} indices for {} values", indices.size(), name_of(indices.type), values.size());
    }
    Array dense = Array::zeros(values.type, shape);
    const size_t width = size_of(values.type);
    auto index = indices.as<int64_t>().begin();
    for (int64_t i = 0; i < values.size(); i++) {
        int64_t position = 0;
        for (const int64_t extent : extents) {
            if (*index < 0 || *index >= extent) refuse("it has index {}, expected 0 to {}", *index, extent - 1);
            position = position * extent + *index++;
        }
        std::memcpy(&dense.bytes[position * width], &values.bytes[i * width], width);
    }
    return dense;
}

} // namespace quench
