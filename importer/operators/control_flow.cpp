// If, Loop and Scan. A graph has no control flow: branches are both computed, and loops are unrolled or solved.
#include "importer/operators/iterations.h"
#include "importer/operators/operands.h"
#include "importer/operators/reductions.h"
#include "importer/operators/stand_ins.h"

#include <algorithm>
#include <utility>

namespace quench {
namespace {

constexpr int64_t most_unrolled = 1024;

using Tensors = std::vector<Tensor>;

/// A boolean with one element, as a scalar.
Tensor flag_of(Graph &graph, Tensor condition) {
    require_type(condition, Type::boolean, "the condition");
    return filled(graph, {}, only_element(condition, "the condition"));
}

std::optional<bool> known_value(Tensor flag) {
    const std::optional<std::vector<Dim>> dims = flag.dims();
    if (!dims) return {};
    return dims->front() != 0;
}

struct Body {
    Tensors outputs;
    Tensors checks; ///< the conditions that it needs, which are not yet in the graph
};

Body lower_body(OnnxNode &node, std::string_view attribute, const Tensors &inputs, int output_count) {
    Body body;
    body.checks = node.graph().withhold_checks([&] { body.outputs = node.lower_subgraph(attribute, inputs); });
    if (std::ssize(body.outputs) != output_count) {
        refuse("{} has {} outputs, expected {}", attribute, body.outputs.size(), output_count);
    }
    return body;
}

void check_if(Graph &graph, const Formula &runs, const Tensors &conditions) {
    for (const Tensor &condition : conditions) graph.check(filled(graph, {}, logical_not(runs) | condition.scalar()));
}

/// The outputs of a body whose checks count only if it `runs`.
Tensors lower_body_if(const Formula &runs, OnnxNode &node, std::string_view attribute, const Tensors &inputs,
                      int output_count) {
    const Body body = lower_body(node, attribute, inputs, output_count);
    check_if(node.graph(), runs, body.checks);
    return body.outputs;
}

Tensor either(Graph &graph, Tensor flag, Tensor a, Tensor b) {
    require_type(b, a.type(), "the other outcome of a condition");
    return graph.map(a.shape(), [&](const std::vector<Dim> &at) { return select(flag.scalar(), a(at), b(at)); });
}

void set_outputs(OnnxNode &node, const Tensors &outputs) {
    for (int i = 0; i < node.output_count(); i++) node.set_output(i, outputs[i]);
}

/// Keeps the extents that were found after `start` within their bounds unless `runs`, so that they fail no run.
void excuse_extents(Graph &graph, Tensor start, const Formula &runs) {
    for (Node *node : graph.live_nodes()) {
        auto *extent = std::get_if<Extent>(&node->definition);
        if (!extent || node->id < start->id) continue;
        const Formula count = extent->count.scalar();
        extent->count = filled(graph, {}, select(runs, count, clamp(count, 0, cast(Type::s32, extent->bound))));
    }
}

/// The outputs of a branch that the data may not take, and that then fails no run.
Tensors lower_branch(OnnxNode &node, std::string_view attribute, const Formula &runs) {
    Graph &graph = node.graph();
    const Tensor start = filled(graph, {}, runs);
    std::vector<Requirement> outer = std::exchange(graph.requirements, {});
    const Body body = lower_body(node, attribute, {}, node.output_count());
    const std::vector<Requirement> needs = std::exchange(graph.requirements, std::move(outer));
    excuse_extents(graph, start, runs);

    Tensors results = body.outputs;
    results.insert(results.end(), body.checks.begin(), body.checks.end());
    require_if(graph, start, needs, results);
    check_if(graph, runs, {results.begin() + node.output_count(), results.end()});
    results.resize(node.output_count());
    return results;
}

void lower_if(OnnxNode &node) {
    const Tensor flag = flag_of(node.graph(), node.input(0));
    if (const std::optional<bool> side = known_value(flag)) {
        return set_outputs(node, lower_body_if(literal(Type::boolean, true), node,
                                               *side ? "then_branch" : "else_branch", {}, node.output_count()));
    }
    const Tensors taken = lower_branch(node, "then_branch", flag.scalar());
    const Tensors other = lower_branch(node, "else_branch", logical_not(flag.scalar()));
    for (int i = 0; i < node.output_count(); i++) {
        if (taken[i].shape() != other[i].shape()) {
            node.constant_input(0, fmt::format("a condition that chooses between shapes {} and {}",
                                               text_of(taken[i].shape()), text_of(other[i].shape())));
        }
        node.set_output(i, either(node.graph(), flag, taken[i], other[i]));
    }
}

/// The values that one output of a body took, along a new first axis.
Tensor stacked(Graph &graph, Tensors values) {
    const Tensor first = values[0];
    for (Tensor &value : values) {
        require_type(value, first.type(), "a scan output");
        require_same_shape(graph, value.shape(), first.shape(), "a scan output");
        value = graph.map(joined({{1}, first.shape()}),
                          [&](const std::vector<Dim> &at) { return value(part_of(at, 1, int(at.size()))); });
    }
    return graph.concat(values, 0);
}

class Loop {
public:
    explicit Loop(OnnxNode &node)
        : node_(node), graph_(node.graph()), always_(filled(graph_, {}, literal(Type::boolean, true))),
          running_(node.optional_input(1) ? flag_of(graph_, node.input(1)) : always_) {
        for (int i = 2; i < node.input_count(); i++) carried_.push_back(node.input(i));
        if (node.output_count() < std::ssize(carried_)) {
            refuse("it has {} outputs, expected at least one for each of {} carried values", node.output_count(),
                   carried_.size());
        }
    }

    Tensors outputs() {
        const Dim trips = node_.optional_input(0) ? max(dim_input(node_, 0, "the trip count"), 0) : max_elements;
        const bool is_unbounded = trips.lower_bound() >= max_elements;
        if (is_unbounded || (trips.constant() && trips.upper_bound() <= most_unrolled))
            return unrolled(trips.upper_bound());
        return solved(trips);
    }

private:
    /// Without a condition as input, the body's condition is ignored.
    Tensor condition_after(const Tensors &results) const {
        return node_.optional_input(1) ? flag_of(graph_, results[0]) : always_;
    }

    Tensors body_inputs(Tensor iteration, const Tensors &carried) const {
        const Shape flag_shape = node_.optional_input(1) ? node_.input(1).shape() : Shape();
        Tensors inputs = {iteration, broadcast_to(graph_, always_, flag_shape)};
        inputs.insert(inputs.end(), carried.begin(), carried.end());
        return inputs;
    }

    void carry(Tensor &value, Tensor next, bool surely_runs) const {
        if (!surely_runs && next.shape() != value.shape()) {
            refuse("a carried value goes from shape {} to {}, expected one shape if the data decide when the loop ends",
                   text_of(value.shape()), text_of(next.shape()));
        }
        value = surely_runs ? next : either(graph_, running_, next, value);
    }

    /// Iterations after the condition may have become false are computed too, and their results discarded.
    Tensors unrolled(int64_t trips) {
        if (trips == 0) running_ = filled(graph_, {}, literal(Type::boolean, false));
        const int carried_count = int(carried_.size());
        std::vector<Tensors> scans(node_.output_count() - carried_count);
        Tensor done = filled(graph_, {}, literal(Type::s32, 0));
        // Even a loop that never runs needs the body, for the types and shapes of its scan outputs.
        for (int64_t i = 0; i == 0 || (i < trips && known_value(running_) != false); i++) {
            const std::optional<bool> runs = known_value(running_);
            if (i == most_unrolled || (!runs && trips > most_unrolled)) {
                refuse("the loop is not sure to end within {} iterations, expected a trip count", most_unrolled);
            }
            const Tensors results =
                lower_body_if(running_.scalar(), node_, "body", body_inputs(filled(graph_, {}, Dim(i)), carried_),
                              1 + node_.output_count());
            for (size_t scan = 0; scan < scans.size(); scan++) scans[scan].push_back(results[1 + carried_count + scan]);
            if (runs == false) break;
            const bool unrolls_fully = !runs || !node_.optional_input(1) || results[0] == always_;
            if (i > 0 && trips <= most_unrolled && unrolls_fully) node_.expect_repeats(trips - 1 - i);
            for (int c = 0; c < carried_count; c++) carry(carried_[c], results[1 + c], runs.has_value());
            done = filled(graph_, {}, done.scalar() + cast(Type::s32, running_.scalar()));
            running_ = filled(graph_, {}, running_.scalar() & condition_after(results).scalar());
        }
        Tensors outputs = carried_;
        if (scans.empty()) return outputs;
        const std::optional<std::vector<Dim>> known = done.dims();
        const Dim count = known ? known->front() : graph_.extent(done, std::ssize(scans[0]));
        for (const Tensors &scan : scans) outputs.push_back(slice_axis(graph_, stacked(graph_, scan), 0, 0, count));
        return outputs;
    }

    /// For a loop whose iterations are independent once each carried value is written as start + iteration * step.
    Tensors solved(const Dim &trips) {
        const auto give_up = [&](std::string_view found) {
            refuse("the trip count is {} and {}; expected a constant count of at most {}, to unroll", trips.text(),
                   found, most_unrolled);
        };
        Iterations iterations(graph_, trips);
        const Tensor iteration = iterations.placeholder(Type::s64, {});
        iterations.define(iteration, graph_.map({trips}, [](const std::vector<Dim> &at) { return Formula(at[0]); }));
        Tensors placeholders;
        for (const Tensor &start : carried_)
            placeholders.push_back(iterations.placeholder(start.type(), start.shape()));
        const Body body = lower_body(node_, "body", body_inputs(iteration, placeholders), 1 + node_.output_count());
        if (known_value(running_) != true || known_value(condition_after(body.outputs)) != true)
            give_up("the loop may end early");
        for (Node *live : graph_.live_nodes()) {
            if (iterations.varies(Tensor(live))) give_up("a shape changes with the iteration");
        }

        Tensors outputs;
        for (size_t c = 0; c < carried_.size(); c++) {
            const Tensor start = carried_[c];
            const std::optional<Tensor> step = iterations.constant_step(placeholders[c], body.outputs[1 + c]);
            if (!step) give_up(fmt::format("carried value {} does not grow by a fixed step", c));
            const auto value_at = [&](const Dim &i, const std::vector<Dim> &at) {
                return start(at) + cast(start.type(), i) * step.value()(at);
            };
            iterations.define(placeholders[c],
                              graph_.map(joined({{trips}, start.shape()}), [&](const std::vector<Dim> &at) {
                                  return value_at(at[0], part_of(at, 1, int(at.size())));
                              }));
            outputs.push_back(
                graph_.map(start.shape(), [&](const std::vector<Dim> &at) { return value_at(trips, at); }));
        }
        for (size_t i = 1 + carried_.size(); i < body.outputs.size(); i++)
            outputs.push_back(iterations.all_of(body.outputs[i]));
        for (const Tensor &check : body.checks) graph_.check(all_true(graph_, iterations.all_of(check)));
        return outputs;
    }

    OnnxNode &node_;
    Graph &graph_;
    Tensor always_, running_;
    Tensors carried_;
};

void lower_loop(OnnxNode &node) { set_outputs(node, Loop(node).outputs()); }

/// An attribute of Scan with a value for each scan input or output, by default 0.
std::vector<int64_t> per_scan_attribute(const OnnxNode &node, std::string_view name, int count) {
    std::vector<int64_t> values = node.integers(name, std::vector<int64_t>(count));
    if (std::ssize(values) != count) refuse("{} has {} values, expected {}", name, values.size(), count);
    return values;
}

/// The scan inputs, each with the iterations in order along its first axis.
Tensors scan_sequences(OnnxNode &node, int count) {
    Graph &graph = node.graph();
    const std::vector<int64_t> axes = per_scan_attribute(node, "scan_input_axes", count);
    const std::vector<int64_t> reversed = per_scan_attribute(node, "scan_input_directions", count);
    Tensors sequences;
    for (int i = 0; i < count; i++) {
        const Tensor input = node.input(node.input_count() - count + i);
        const Tensor x = move_axis(graph, input, resolve_axis(axes[i], input.rank()), 0);
        const Dim length = x.shape()[0];
        sequences.push_back(reversed[i] != 0 ? slice_axis(graph, x, 0, length - 1, length, -1) : x);
        graph.require_equal(length, sequences[0].shape()[0], "the scan inputs differ in length, expected one length");
    }
    return sequences;
}

void lower_scan(OnnxNode &node) {
    Graph &graph = node.graph();
    if (node.opset() < 9) refuse("the batched Scan of opset 8 is not supported, expected opset 9 or later");
    const int64_t scanned = node.integer("num_scan_inputs");
    const int least = std::max(node.input_count() - node.output_count(), 1);
    if (scanned < least || scanned > node.input_count())
        refuse("num_scan_inputs is {}, expected {} to {}", scanned, least, node.input_count());
    const int state_count = node.input_count() - int(scanned), scan_count = node.output_count() - state_count;
    const Tensors sequences = scan_sequences(node, int(scanned));
    const int64_t length = sequences[0].shape()[0].constant().value_or(0);
    if (length < 1 || length > most_unrolled) {
        refuse("the length is {}, expected a constant from 1 to {}, to unroll", sequences[0].shape()[0].text(),
               most_unrolled);
    }

    Tensors values = all_inputs(node);
    std::vector<Tensors> scans(scan_count);
    for (int64_t step = 0; step < length; step++) {
        values.resize(state_count);
        for (const Tensor &x : sequences) {
            values.push_back(graph.map(part_of(x.shape(), 1, x.rank()),
                                       [&](const std::vector<Dim> &at) { return x(joined({{step}, at})); }));
        }
        values = lower_body_if(literal(Type::boolean, true), node, "body", values, node.output_count());
        if (step > 0) node.expect_repeats(length - 1 - step);
        for (int i = 0; i < scan_count; i++) scans[i].push_back(values[state_count + i]);
    }
    const std::vector<int64_t> axes = per_scan_attribute(node, "scan_output_axes", scan_count);
    const std::vector<int64_t> reversed = per_scan_attribute(node, "scan_output_directions", scan_count);
    for (int i = 0; i < scan_count; i++) {
        if (reversed[i] != 0) std::ranges::reverse(scans[i]);
        const Tensor y = stacked(graph, scans[i]);
        values[state_count + i] = move_axis(graph, y, 0, resolve_axis(axes[i], y.rank()));
    }
    set_outputs(node, values);
}

const OperatorFamily
    family("Control flow",
           {
               {"If", lower_if,
                "If the data decide, both branches are computed. They must give the same shapes. The free "
                "dimensions must suit a branch that is not taken only if it holds another such If, or has shapes that "
                "depend on data"},
               {"Loop", lower_loop,
                "Unrolled up to 1024 iterations. With more, or a count that follows from free dimensions, it may not "
                "end early and each carried value must grow by a fixed step"},
               {"Scan", lower_scan, "A fixed length of 1 to 1024"},
           });

} // namespace
} // namespace quench
