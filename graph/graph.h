// The graph: a network as tensors, each defined by one of a few primitives.
//
// Every ONNX operator is lowered to these. Shapes are ONNX's; how a tensor lies in memory is decided later. Building
// is cheap and passes fuse formulas, so a lowering should state its arithmetic plainly, in as many maps as it likes.
#pragma once
#include "graph/array.h"
#include "graph/formula.h"

#include <deque>
#include <variant>

namespace quench {

/// A handle to a node's result. It lives as long as its Graph.
class Tensor {
public:
    Tensor() = default;
    explicit Tensor(Node *node) : node_(node) {}

    Type type() const;
    const Shape &shape() const;
    int rank() const { return int(shape().size()); }

    /// The element at `indices`, which must be in range even where a select discards the result: clamp them.
    Formula operator()(const Indices &indices) const;
    Formula operator()(const std::vector<Dim> &indices) const {
        return (*this)(Indices(indices.begin(), indices.end()));
    }
    /// The element of a tensor that has only one.
    Formula scalar() const { return (*this)(std::vector<Dim>(rank(), 0)); }

    /// Whether the value is known at compile time.
    bool is_constant() const;
    /// The value of a constant tensor, computed on first use.
    const Array &value() const;
    /// The elements of a small integer tensor, if they follow from constants and shapes alone.
    std::optional<std::vector<Dim>> dims() const;

    explicit operator bool() const { return node_ != nullptr; }
    Node *operator->() const { return node_; }
    Node *node() const { return node_; }
    bool operator==(const Tensor &) const = default;

private:
    Node *node_ = nullptr;
};

/// How a product slides along one axis: output position o reads input o * stride + tap * dilation - pad.
struct Window {
    int64_t taps = 1, stride = 1, dilation = 1;
    Dim pad = 0; ///< before the first element; may be negative. Padding at the end follows from the output's extent
    bool operator==(const Window &) const = default;
};

/// The sums of a convolution or a matrix product: uint8 x int8 to int32 (modulo 2^32), or else float32 or float64.
///
/// Input and output have the same rank. One axis holds the channels; the others are pixel axes.
struct Product {
    Tensor input;
    /// [the first `batch_axes` output extents, each may be 1..., output channels, input channels / groups, taps...].
    /// There is an axis of taps for each of the last pixel axes, at most 3. With groups, the channel counts are fixed.
    Tensor weights;
    int channel_axis = 1;
    int batch_axes = 0;
    std::vector<Window> windows = {}; ///< one for each axis of taps
    int64_t groups = 1;
    Formula padding = {}; ///< what lies outside the input; a scalar of its type. Absent means 0
    Tensor bias = {};     ///< [output channels], where each sum starts; optional
};

struct Input {};

struct Constant {
    std::shared_ptr<const Array> value;
};

/// element(indices) = formula, which reads the accumulator if there is a product.
struct Map {
    std::vector<Dim> indices;
    Formula formula;
    std::optional<Product> product = {};

    /// The formula at other indices.
    Formula element_at(const Indices &at) const;
    Formula element_at(const std::vector<Dim> &at) const { return element_at(Indices(at.begin(), at.end())); }
};

struct Concat {
    std::vector<Tensor> parts;
    int axis;
};

/// A call of C code in runtime/routines/NAME.c, for work that is not Halide's kind. See runtime/kernel.h.
struct Routine {
    std::string name;
    std::vector<Tensor> inputs; ///< passed dense and row-major, followed by the output and then the scratch
    std::vector<Dim> scalars = {};
    Dim scratch_bytes = 0;
};

/// Gives `symbol` the value of an int32 scalar at run time. The run fails unless 0 <= value <= bound.
struct Extent {
    Tensor count;
    Dim symbol, bound;
};

/// The run fails with "index out of range" unless a boolean scalar is true.
struct Check {
    Tensor condition;
};

/// The steps of a loop over `total` images or heads: each takes `count`, which is min(most, total - first), from
/// `first` on.
struct Chunks {
    Dim first; ///< a symbol, the same for all loops
    Dim count; ///< a symbol of its own, or a constant
    Dim total, most;

    static Dim first_among(const Dim &total) { return Dim::symbol("_first", {0, total.upper_bound() - 1, 0}); }
};

/// Computes `results` from `reads` once for each chunk. The nodes between them are its body, and only it reads them.
struct Loop {
    std::vector<Tensor> reads, results;
    Chunks chunks;
};

/// A result of a loop, for all chunks. Each lies along the first axis from `start` on.
struct Gathered {
    Tensor loop, result;
    Dim start;
};

struct Node {
    int id; ///< in order of creation
    Type type;
    Shape shape;
    std::variant<Input, Constant, Map, Concat, Routine, Extent, Check, Loop, Gathered> definition;
    std::vector<std::string> origins; ///< the ONNX nodes that it computes
    bool is_constant = false;
    bool is_lookup_table = false;            ///< stands for arithmetic, so kernels' names do not count it as an operand
    std::shared_ptr<const Array> value = {}; ///< caches Tensor::value()
};

/// A graph input or output.
struct Port {
    std::string name; ///< as in the model: any text
    Tensor tensor;
    /// Of a quantized tensor with constant per-tensor parameters; otherwise the scale is 0.
    float scale = 0;
    int32_t zero_point = 0;
};

struct FreeDim {
    std::string name; ///< as in the model: any text
    Dim symbol;
};

/// A condition on the symbols: `slack >= 0`.
struct Requirement {
    Dim slack;
    std::string message;
};

class Graph {
public:
    Graph() = default;
    Graph(Graph &&) = default;
    Graph &operator=(Graph &&) = default;
    Graph(const Graph &) = delete;
    Graph &operator=(const Graph &) = delete;
    ~Graph() = default;

    std::vector<Port> inputs, outputs;
    std::vector<FreeDim> free_dims;
    std::vector<Requirement> requirements;
    /// Recorded in each node made from now on.
    std::vector<std::string> origins;

    /// These two also append to `free_dims` and `inputs`.
    Dim free_dim(const std::string &name, Range range);
    Tensor input(const std::string &name, Type type, Shape shape);

    Tensor constant(Array value);
    Tensor map(const Shape &shape, const std::function<Formula(const std::vector<Dim> &)> &element);
    /// A small tensor from a formula for each element, in row-major order.
    Tensor list(Type type, const std::vector<int64_t> &shape, const std::vector<Formula> &elements);
    /// `finish` turns the sum at some indices into the element there.
    Tensor product(const Shape &shape, Product product,
                   const std::function<Formula(const Formula &sum, const std::vector<Dim> &)> &finish);
    /// The parts must agree in type, rank and all other extents.
    Tensor concat(const std::vector<Tensor> &parts, int axis);
    Tensor routine(Type type, Shape shape, Routine routine);
    Tensor loop(Loop loop);
    Tensor gathered(Shape shape, const Gathered &gathered);
    /// An extent that depends on data: the value of an int32 scalar, at most `bound`.
    Dim extent(Tensor count, const Dim &bound);
    void check(Tensor condition);
    /// Returns the conditions that `build` asks to have checked, instead of checking them.
    std::vector<Tensor> withhold_checks(const std::function<void()> &build);

    /// Refuses with `message` if the condition never holds; if it only may not, each run checks it.
    void require_at_most(const Dim &a, const Dim &b, const std::string &message);
    void require_equal(const Dim &a, const Dim &b, const std::string &message);

    /// The nodes that outputs, extents and checks need, each after those it reads.
    std::vector<Node *> live_nodes() const;
    /// The nodes that `results` need, short of `given`, in the same order.
    std::vector<Node *> nodes_between(const std::vector<Tensor> &given, const std::vector<Tensor> &results) const;

private:
    Tensor add(Type type, Shape shape, decltype(Node::definition) definition);

    std::deque<std::unique_ptr<Node>> nodes_;
};

/// Of a node that is known to have one.
inline const Product &product_of(const Node &layer) { return std::get<Map>(layer.definition).product.value(); }

/// The literal at a position in row-major order.
Formula element_of(const Array &array, int64_t position);

/// The element at `at`, or `padding` if that lies outside. Absent padding means 0.
Formula element_or_padding(Tensor tensor, std::vector<Dim> at, const Formula &padding = {});

/// The tensors that a node reads, each once.
std::vector<Node *> operands_of(const Node &node);

/// The same elements in another shape, in row-major order.
Tensor reshape(Graph &graph, Tensor x, const Shape &shape);
/// Axis i of the result is axis permutation[i] of x.
Tensor transpose(Graph &graph, Tensor x, const std::vector<int> &permutation);

} // namespace quench
