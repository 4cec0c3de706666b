// Einsum, as a chain of products of two operands.
#include "importer/operators/operands.h"

#include <algorithm>
#include <cctype>

namespace quench {
namespace {

/// A character for each axis. The axes of an ellipsis are the digits, counted from its end.
using Labels = std::string;

struct Term {
    Tensor tensor;
    Labels labels;
};

constexpr int most_ellipsis_axes = 10;

bool contains(const Labels &labels, char label) { return labels.find(label) != Labels::npos; }

Labels ellipsis_labels(int count) {
    Labels labels;
    for (int i = count - 1; i >= 0; i--) labels += char('0' + i);
    return labels;
}

/// The labels that `text` gives, with `ellipsis_axes` for its ellipsis.
Labels parse_labels(std::string text, int ellipsis_axes) {
    const size_t ellipsis = text.find("...");
    if (ellipsis != std::string::npos) text.erase(ellipsis, 3);
    if (!std::ranges::all_of(text, [](unsigned char c) { return std::isalpha(c) != 0; })) {
        refuse("the equation has the term '{}', expected letters and at most one ellipsis", text);
    }
    if (ellipsis != std::string::npos)
        text.insert(ellipsis, ellipsis_labels(std::clamp(ellipsis_axes, 0, most_ellipsis_axes)));
    return text;
}

class Contraction {
public:
    explicit Contraction(OnnxNode &node) : graph_(node.graph()) {
        std::string equation = node.text("equation");
        std::erase(equation, ' ');
        const size_t arrow = equation.find("->");
        const std::string left = equation.substr(0, arrow) + ",";
        if (std::ranges::count(left, ',') != node.input_count()) {
            refuse("the equation '{}' does not have a term for each of {} inputs", equation, node.input_count());
        }
        size_t start = 0;
        for (const Tensor input : all_inputs(node)) {
            const size_t end = left.find(',', start);
            add_term(converted(graph_, input, working_type(input.type())), left.substr(start, end - start));
            start = end + 1;
        }
        const int ellipsis_axes =
            int(std::ranges::count_if(extents_, [](const auto &entry) { return entry.first <= '9'; }));
        output_ = parse_labels(arrow == std::string::npos ? "..." : equation.substr(arrow + 2), ellipsis_axes);
        for (const auto &[label, extent] : extents_) {
            if (arrow == std::string::npos && std::ranges::count(left, label) == 1) output_ += label;
        }
        for (const char label : output_) {
            if (!extents_.contains(label) || std::ranges::count(output_, label) > 1) {
                refuse("the output of '{}' repeats '{}' or has it from no input", equation, label);
            }
        }
    }

    Tensor result() const {
        Term term = terms_[0];
        for (size_t i = 1; i < terms_.size(); i++) {
            Labels needed = output_;
            for (size_t later = i + 1; later < terms_.size(); later++) needed += terms_[later].labels;
            term = multiplied(term, terms_[i], needed);
        }
        return summed({term}, output_).tensor;
    }

private:
    void add_term(Tensor x, const std::string &text) {
        const Labels labels = parse_labels(text, x.rank() + 3 - int(text.size()));
        if (int(labels.size()) != x.rank()) refuse("the term '{}' does not fit shape {}", text, text_of(x.shape()));
        for (int axis = 0; axis < x.rank(); axis++) {
            Dim &extent = extents_.try_emplace(labels[axis], 1).first->second;
            extent = broadcast_shape(graph_, {{extent}, {x.shape()[axis]}})[0];
        }
        terms_.push_back({x, labels});
    }

    Shape shape_of(const Labels &labels) const {
        Shape shape;
        for (const char label : labels) shape.push_back(extents_.at(label));
        return shape;
    }

    Labels labels_where(const std::function<bool(char)> &holds) const {
        Labels labels;
        for (const auto &[label, extent] : extents_) {
            if (holds(label)) labels += label;
        }
        return labels;
    }

    /// The element of `term` where the axes `labels` are at `at`.
    Formula element(const Term &term, const Labels &labels, const std::vector<Dim> &at) const {
        std::vector<Dim> indices;
        for (const char label : term.labels) indices.push_back(at[labels.find(label)]);
        return broadcast_element(term.tensor, shape_of(term.labels), indices);
    }

    /// The product of the factors, summed over all axes but `kept`.
    Term summed(const std::vector<Term> &factors, const Labels &kept) const {
        const Labels dropped = labels_where([&](char label) {
            return !contains(kept, label) &&
                   std::ranges::any_of(factors, [&](const Term &term) { return contains(term.labels, label); });
        });
        const Tensor sum = graph_.map(shape_of(kept), [&](const std::vector<Dim> &at) {
            const auto product = [&](const std::vector<Dim> &r) {
                Formula value;
                for (const Term &factor : factors) {
                    const Formula next = element(factor, kept + dropped, joined({at, r}));
                    value = value ? value * next : next;
                }
                return value;
            };
            return dropped.empty() ? product({}) : reduce(Op::sum, shape_of(dropped), product);
        });
        return {sum, kept};
    }

    Term multiplied(const Term &a, const Term &b, const Labels &needed) const {
        const auto kept_from = [&](bool in_a, bool in_b) {
            return labels_where([&](char label) {
                return contains(needed, label) && contains(a.labels, label) == in_a &&
                       contains(b.labels, label) == in_b;
            });
        };
        const Labels batch = kept_from(true, true), rows = kept_from(true, false), columns = kept_from(false, true);
        const Labels inner = labels_where([&](char label) {
            return !contains(needed, label) && contains(a.labels, label) && contains(b.labels, label);
        });
        const Labels kept = batch + rows + columns;
        if (a.tensor.type() != Type::f32 || inner.empty()) return summed({a, b}, kept);

        const auto count = [&](const Labels &labels) { return element_count(shape_of(labels)); };
        const auto matrices = [&](const Term &term, const Labels &outer) {
            return reshape(graph_, summed({term}, batch + outer + inner).tensor,
                           {count(batch), count(outer), count(inner)});
        };
        const Product product = {
            .input = matrices(a, rows), .weights = matrices(b, columns), .channel_axis = 2, .batch_axes = 1};
        const Tensor sums = graph_.product({count(batch), count(rows), count(columns)}, product,
                                           [](const Formula &sum, const std::vector<Dim> &) { return sum; });
        return {reshape(graph_, sums, shape_of(kept)), kept};
    }

    Graph &graph_;
    std::map<char, Dim> extents_;
    std::vector<Term> terms_;
    Labels output_;
};

void lower_einsum(OnnxNode &node) {
    node.set_output(0, converted(node.graph(), Contraction(node).result(), node.input(0).type()));
}

const OperatorFamily family("Einstein summation",
                            {{"Einsum", lower_einsum, "Operands are multiplied from left to right"}});

} // namespace
} // namespace quench
