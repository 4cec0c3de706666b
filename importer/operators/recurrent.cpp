// RNN, GRU and LSTM, unrolled. A free length is unrolled to its maximum, and steps past the end keep the state.
#include "importer/operators/functions.h"
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/quantized_operators.h"
#include "importer/operators/reductions.h"

namespace quench {
namespace {

constexpr int64_t most_steps = 1024;

enum Input : uint8_t { sequence, input_weights, state_weights, biases, lengths, first_state, peepholes = 7 };

using At = std::vector<Dim>;
using Activation = std::function<Formula(const Formula &)>;
/// Each is [batch, hidden]: the hidden state and, in an LSTM, the cell's.
using States = std::vector<Tensor>;

/// Those of all directions in a row. Each that has an alpha or a beta takes the next one given.
std::vector<Activation> read_activations(const OnnxNode &node, const std::vector<std::string> &defaults,
                                         int directions) {
    std::vector<std::string> names = node.texts("activations");
    const size_t count = defaults.size() * directions;
    if (names.empty()) {
        for (int i = 0; i < directions; i++) names.insert(names.end(), defaults.begin(), defaults.end());
    }
    if (names.size() < count) refuse("there are {} activations, expected {}", names.size(), count);
    const std::vector<float> alphas = node.reals("activation_alpha", std::vector<float>());
    const std::vector<float> betas = node.reals("activation_beta", std::vector<float>());
    std::vector<Activation> activations;
    size_t used = 0;
    for (const std::string &name : names) {
        if (name == "Sigmoid") {
            activations.emplace_back(sigmoid);
        } else if (name == "Tanh") {
            activations.emplace_back(tanh_of);
        } else if (name == "Relu") {
            activations.emplace_back([](const Formula &x) { return max(0, x); });
        } else if (name == "HardSigmoid") {
            const float alpha = used < alphas.size() ? alphas[used] : 0.2F,
                        beta = used < betas.size() ? betas[used] : 0.5F;
            used++;
            activations.emplace_back([=](const Formula &x) { return hard_sigmoid(x, alpha, beta); });
        } else {
            refuse("an activation is '{}', expected Sigmoid, Tanh, Relu or HardSigmoid", name);
        }
    }
    return activations;
}

/// One direction of a layer: what a cell computes with.
class Direction {
public:
    Direction(OnnxNode &node, int index, int count, int gates, const std::vector<std::string> &default_activations)
        : node(node), graph(node.graph()), hidden(positive_attribute(node, "hidden_size")), index_(index),
          count_(count), gates_(gates), activations_(read_activations(node, default_activations, count)),
          first_activation_(index * int(default_activations.size())),
          biases_(optional_part(biases, {2 * gates * hidden})) {}

    OnnxNode &node;
    Graph &graph;
    int64_t hidden;

    /// This direction's slice of a tensor whose other axes have `shape`.
    Tensor part(Tensor x, const Shape &shape, int input) const {
        x = shaped(graph, x, joined({{count_}, shape}), fmt::format("input {}", input));
        return graph.map(shape, [&](const At &at) { return x(joined({{index_}, at})); });
    }
    /// Zeros if the input is omitted.
    Tensor optional_part(int input, const Shape &shape) const {
        if (node.optional_input(input)) return part(working_input(node, input), shape, input);
        return filled(graph, shape, literal(working_type(node.input(sequence).type()), 0));
    }

    /// `x` times W or R, plus its bias, for `count` gates from `first` on.
    Tensor project(Tensor x, Input weights, int first, int count) const {
        const int64_t columns = gates_ * hidden;
        const Tensor bias =
            slice_axis(graph, biases_, 0, (weights == state_weights ? columns : 0) + first * hidden, count * hidden);
        if (node.op_type() == "DynamicQuantizeLSTM") {
            return float_result(
                graph,
                quantized_matmul(graph, quantize_dynamically(graph, x), quantized_weights(weights, x.shape().back())),
                bias);
        }
        const Tensor rows = part(working_input(node, weights), {columns, x.shape().back()}, weights);
        return matmul(graph, x, transpose(graph, slice_axis(graph, rows, 0, first * hidden, count * hidden), {1, 0}),
                      bias);
    }

    /// Where a gate's value for `at` lies among those of all gates.
    At gate(const At &at, int which) const { return {at[0], at[1] + which * hidden}; }

    Formula activate(int which, const Formula &x) const { return activations_[first_activation_ + which](x); }
    Formula activate_gate(int which, const Formula &x) const {
        return activate(which, node.has("clip") ? min(node.real("clip"), max(-node.real("clip"), x)) : x);
    }

private:
    Quantized quantized_weights(Input weights, const Dim &depth) const {
        const int scale = weights == input_weights ? 8 : 10;
        Quantized w = read_operand(node, {"weight", weights, scale, scale + 1});
        w.values = part(w.values, {depth, gates_ * hidden}, weights);
        for (auto [input, parameter] : {std::pair{scale, &w.scale}, {scale + 1, &w.zero}}) {
            if (parameter->rank() > 0)
                *parameter = part(*parameter, part_of(parameter->shape(), 1, parameter->rank()), input);
        }
        return w;
    }

    int index_, count_, gates_;
    std::vector<Activation> activations_;
    int first_activation_;
    Tensor biases_;
};

/// This step's projected input, at the position of a gate's value.
using StepInput = std::function<Formula(const At &)>;

struct Cell {
    int gates, states;
    std::vector<std::string> activations;
    States (*next)(const Direction &, const StepInput &, const States &);
};

States next_of_rnn(const Direction &d, const StepInput &x, const States &now) {
    const Tensor h = d.project(now[0], state_weights, 0, 1);
    return {d.graph.map(h.shape(), [&](const At &at) { return d.activate_gate(0, x(at) + h(at)); })};
}

States next_of_gru(const Direction &d, const StepInput &x, const States &now) {
    enum Gate : uint8_t { update, reset, candidate };
    const bool resets_last = d.node.integer("linear_before_reset", 0) != 0;
    const Shape &shape = now[0].shape();
    const Tensor h = d.project(now[0], state_weights, 0, resets_last ? 3 : 2);
    const auto gate = [&](const At &at, Gate which) {
        return d.activate_gate(0, x(d.gate(at, which)) + h(d.gate(at, which)));
    };
    Tensor recalled = d.graph.map(
        shape, [&](const At &at) { return gate(at, reset) * (resets_last ? h(d.gate(at, candidate)) : now[0](at)); });
    if (!resets_last) recalled = d.project(recalled, state_weights, candidate, 1);
    return {d.graph.map(shape, [&](const At &at) {
        const Formula kept = gate(at, update);
        return (1 - kept) * d.activate_gate(1, x(d.gate(at, candidate)) + recalled(at)) + kept * now[0](at);
    })};
}

States next_of_lstm(const Direction &d, const StepInput &x, const States &now) {
    enum Gate : uint8_t { input, output, forget, candidate };
    const Tensor h = d.project(now[0], state_weights, 0, 4);
    const Tensor peep = d.node.optional_input(peepholes) ? d.optional_part(peepholes, {3 * d.hidden}) : Tensor();
    const auto sum = [&](const At &at, Gate which) { return x(d.gate(at, which)) + h(d.gate(at, which)); };
    const auto gate = [&](const At &at, Gate which, Tensor cell) {
        return d.activate_gate(0, peep ? sum(at, which) + peep(At{d.gate(at, which)[1]}) * cell(at) : sum(at, which));
    };
    const Tensor cell = d.graph.map(now[1].shape(), [&](const At &at) {
        const Formula taken = gate(at, input, now[1]);
        const Formula kept = d.node.integer("input_forget", 0) != 0 ? 1 - taken : gate(at, forget, now[1]);
        return kept * now[1](at) + taken * d.activate_gate(1, sum(at, candidate));
    });
    return {d.graph.map(cell.shape(), [&](const At &at) { return gate(at, output, cell) * d.activate(2, cell(at)); }),
            cell};
}

Tensor with_first_axis(Graph &graph, Tensor x) { return reshape(graph, x, joined({{1}, x.shape()})); }

class Layer {
public:
    Layer(OnnxNode &node, Cell cell)
        : node_(node), graph_(node.graph()), cell_(std::move(cell)), is_batch_first_(node.integer("layout", 0) != 0),
          x_(batch_second(sequence)), length_(x_.shape()[0]), batch_(x_.shape()[1]) {
        if (length_.upper_bound() < 1 || length_.upper_bound() > most_steps) {
            refuse("the sequence length is {}, expected 1 to {}, to unroll; --dim can give a free one a maximum",
                   length_.text(), most_steps);
        }
        graph_.require_at_most(1, length_, "the sequence is empty");
        if (!node.optional_input(lengths)) return;
        lengths_ = shaped(graph_, converted(graph_, node.input(lengths), Type::s64), {batch_}, "sequence_lens");
        graph_.check(all_true(graph_, elementwise(graph_, lengths_, [&](const Formula &n) {
                                  return (n >= 0) & (n <= Formula(length_));
                              })));
    }

    void lower() {
        const std::string way = choice_attribute(node_, "direction", {"forward", "reverse", "bidirectional"});
        const int count = way == "bidirectional" ? 2 : 1;
        std::vector<std::vector<Tensor>> outputs(1 + cell_.states);
        for (int index = 0; index < count; index++) {
            const Direction direction(node_, index, count, cell_.gates, cell_.activations);
            const std::vector<Tensor> results = run(direction, way == "reverse" || index == 1);
            for (size_t i = 0; i < outputs.size(); i++) outputs[i].push_back(with_first_axis(graph_, results[i]));
        }
        for (int i = 0; i < std::ssize(outputs); i++) {
            Tensor y = graph_.concat(outputs[i], 0);
            if (i == 0) y = move_axis(graph_, y, 0, 1);
            if (is_batch_first_) y = move_axis(graph_, y, y.rank() - 2, 0);
            node_.set_output(i, converted(graph_, y, node_.input(sequence).type()));
        }
    }

private:
    Tensor batch_second(int input) const {
        const Tensor x = working_input(node_, input);
        require_type(x, working_type(node_.input(sequence).type()), "a state");
        require_rank(x, 3, fmt::format("input {}", input));
        return is_batch_first_ ? move_axis(graph_, x, 0, 1) : x;
    }

    /// As a routine's result it is not folded into addresses, so all steps share their kernels.
    Formula step_number(int64_t step) const {
        const Tensor number = filled(graph_, {}, literal(Type::s32, step));
        return cast(Type::s64,
                    graph_.routine(Type::s32, {}, {"reinterpret", {number}, {1, size_of(Type::s32)}}).scalar());
    }

    Formula length_of(const Dim &row) const { return lengths_ ? lengths_(At{row}) : Formula(length_); }

    /// The hidden states of all steps, then the last states.
    std::vector<Tensor> run(const Direction &direction, bool backward) const {
        const Shape shape = {batch_, direction.hidden};
        States states;
        for (int i = first_state; i < first_state + cell_.states; i++) {
            states.push_back(node_.optional_input(i) ? direction.part(batch_second(i), shape, i)
                                                     : direction.optional_part(i, shape));
        }
        const Tensor projected = direction.project(x_, input_weights, 0, cell_.gates);
        const int64_t steps = length_.upper_bound();
        std::vector<Tensor> history(steps);
        for (int64_t done = 0; done < steps; done++) {
            const int64_t step = backward ? steps - 1 - done : done;
            const Formula now = step_number(step), row = clamp(now, 0, Formula(length_ - 1));
            States next =
                cell_.next(direction, [&](const At &at) { return projected(Indices{row, at[0], at[1]}); }, states);
            for (size_t i = 0; i < next.size() && (lengths_ || !length_.constant()); i++) {
                next[i] = graph_.map(
                    shape, [&](const At &at) { return select(now < length_of(at[0]), next[i](at), states[i](at)); });
            }
            states = next;
            history[step] = with_first_axis(graph_, states[0]);
        }
        const Tensor all = graph_.concat(history, 0);
        states.insert(states.begin(), graph_.map(joined({{length_}, shape}), [&](const At &at) {
            return lengths_ ? select(Formula(at[0]) < length_of(at[1]), all(at), literal(all.type(), 0)) : all(at);
        }));
        return states;
    }

    OnnxNode &node_;
    Graph &graph_;
    Cell cell_;
    bool is_batch_first_;
    Tensor x_; ///< [length, batch, features]
    Dim length_, batch_;
    Tensor lengths_; ///< optional
};

void lower_rnn(OnnxNode &node) { Layer(node, {1, 1, {"Tanh"}, next_of_rnn}).lower(); }
void lower_gru(OnnxNode &node) { Layer(node, {3, 1, {"Sigmoid", "Tanh"}, next_of_gru}).lower(); }
void lower_lstm(OnnxNode &node) { Layer(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, next_of_lstm}).lower(); }

void lower_quantized_lstm(OnnxNode &node) {
    require_type(node.input(sequence), Type::f32, "the input");
    lower_lstm(node);
}

const OperatorFamily family("Recurrent layers",
                            {{"RNN", lower_rnn, "As LSTM"},
                             {"GRU", lower_gru, "As LSTM"},
                             {"LSTM", lower_lstm,
                              "Unrolled, up to 1024 steps. A free length needs a maximum from `--dim`, and each run "
                              "takes that many steps. Activations are Sigmoid, Tanh, Relu or HardSigmoid"},
                             {"DynamicQuantizeLSTM", lower_quantized_lstm, "As LSTM", microsoft}});

} // namespace
} // namespace quench
