#include "importer/element_type.h"

#include "graph/error.h"

#include <onnx/onnx_pb.h>

#include <utility>

namespace quench {
namespace {

using Proto = onnx::TensorProto;

constexpr std::pair<int, ElementType> element_types[] = {
    {Proto::BOOL, {Type::boolean}}, {Proto::UINT8, {Type::u8}},   {Proto::INT8, {Type::s8}},
    {Proto::UINT16, {Type::u16}},   {Proto::INT16, {Type::s16}},  {Proto::UINT32, {Type::u32}},
    {Proto::INT32, {Type::s32}},    {Proto::UINT64, {Type::u64}}, {Proto::INT64, {Type::s64}},
    {Proto::FLOAT16, {Type::f16}},  {Proto::FLOAT, {Type::f32}},  {Proto::DOUBLE, {Type::f64}},
    {Proto::UINT4, {Type::u8, 4}},  {Proto::INT4, {Type::s8, 4}}, {Proto::UINT2, {Type::u8, 2}},
    {Proto::INT2, {Type::s8, 2}},
};

} // namespace

ElementType element_type_of(int64_t onnx_type) {
    for (const auto &[code, type] : element_types) {
        if (code == onnx_type) return type;
    }
    const bool named = std::in_range<int>(onnx_type) && Proto::DataType_IsValid(int(onnx_type));
    refuse("element type {} is not supported, expected bool, an integer type, float16, float32 or float64",
           named ? Proto::DataType_Name(Proto::DataType(onnx_type)) : std::to_string(onnx_type));
}

int onnx_type_of(ElementType type) {
    for (const auto &[code, known] : element_types) {
        if (known.type == type.type && known.narrow_bits == type.narrow_bits) return code;
    }
    internal_error("an element type that ONNX lacks");
}

} // namespace quench
