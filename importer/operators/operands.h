// A node's inputs and attributes, checked, and the types that arithmetic on them is done in.
#pragma once
#include "importer/operators/shapes.h"

namespace quench {

/// ONNX's schemas check the types of its own operators. These are for other domains, and for narrower limits.
Tensor float_input(const OnnxNode &node, int i);
void require_type(Tensor x, Type type, std::string_view role);

std::vector<Tensor> all_inputs(const OnnxNode &node);
void require_rank(Tensor x, int rank, std::string_view role);
void require_rank_at_least(Tensor x, int rank, std::string_view role);

/// The only element of `x`.
Formula only_element(Tensor x, std::string_view role);
/// The only element of input `i`, converted to the type of `fallback`, which stands in for an omitted input.
Formula scalar_input(const OnnxNode &node, int i, std::string_view role, const Formula &fallback);
/// The only element of an integer input that follows from constants and shapes.
Dim dim_input(const OnnxNode &node, int i, std::string_view role);
/// The only element of an input that is known at compile time.
double number_input(const OnnxNode &node, int i, std::string_view role);
/// Integers known at compile time, which older opsets give in the attribute `name` and newer ones in input `i`.
std::optional<std::vector<int64_t>> integers_argument(const OnnxNode &node, int i, std::string_view name);
/// Likewise, but they may depend on free dimensions, and must be given.
std::vector<Dim> dims_argument(const OnnxNode &node, int i, std::string_view name);
/// A string attribute that must be one of `choices`. The first is the default.
std::string choice_attribute(const OnnxNode &node, std::string_view name, const std::vector<std::string_view> &choices);

/// Float16 arithmetic is done in float32.
inline Type working_type(Type type) { return type == Type::f16 ? Type::f32 : type; }
inline Formula widened(const Formula &x) { return cast(working_type(x.type()), x); }
Tensor converted(Graph &graph, Tensor x, Type type);

/// A float input in its working type.
Tensor working_input(OnnxNode &node, int i);
/// An integer attribute from 1 to `max_elements`.
int64_t positive_attribute(const OnnxNode &node, std::string_view name, std::optional<int64_t> fallback = {});
/// `x` under the extents of `shape`, which it is required to have.
Tensor shaped(Graph &graph, Tensor x, const Shape &shape, std::string_view role);

/// The lowering of a function of one element, which sees it in its working type.
void lower_unary(OnnxNode &node, const std::function<Formula(const Formula &)> &function);
/// Likewise, for floats only.
void lower_float(OnnxNode &node, const std::function<Formula(const Formula &)> &function);

} // namespace quench
