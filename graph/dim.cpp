// The polynomial ring: canonical form, bounds and substitution.
#include "graph/dim.h"

#include "graph/error.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace quench {
namespace {

using Factors = std::vector<std::shared_ptr<const Atom>>;

/// Graded lexicographic order, highest degree first, as polynomial division needs.
std::strong_ordering compare(const Factors &a, const Factors &b) {
    if (a.size() != b.size()) return b.size() <=> a.size();
    for (size_t i = 0; i < a.size(); i++) {
        if (a[i] == b[i]) continue;
        if (const auto order = a[i]->text <=> b[i]->text; std::is_neq(order)) return order;
    }
    return std::strong_ordering::equal;
}

int64_t wrapping_add(int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); }
int64_t wrapping_multiply(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }

bool precedes(const Dim::Term &a, const Dim::Term &b) { return std::is_lt(compare(a.factors, b.factors)); }

/// Of sorted terms.
void collect_like_terms(std::vector<Dim::Term> &terms) {
    for (size_t i = 1; i < terms.size(); i++) {
        if (precedes(terms[i - 1], terms[i])) continue;
        terms[i].coefficient = wrapping_add(terms[i].coefficient, std::exchange(terms[i - 1].coefficient, 0));
    }
    std::erase_if(terms, [](const Dim::Term &term) { return term.coefficient == 0; });
}

/// Inexact only far beyond int64_t, where bounds saturate.
using Wide = long double;

std::pair<Wide, Wide> interval_of(const Dim &dim) {
    Wide low = 0, high = 0;
    for (const Dim::Term &term : dim.terms()) {
        auto least = Wide(term.coefficient), most = least;
        for (const auto &factor : term.factors) {
            const auto a = Wide(factor->range.min), b = Wide(factor->range.max);
            std::tie(least, most) = std::minmax({least * a, least * b, most * a, most * b});
        }
        low += least;
        high += most;
    }
    return {low, high};
}

int64_t saturate(Wide value) {
    using Limits = std::numeric_limits<int64_t>;
    return int64_t(std::clamp(value, Wide(Limits::min()), Wide(Limits::max())));
}

int64_t value_from_atoms(const Dim &dim, const auto &value_of) {
    Wide sum = 0;
    for (const Dim::Term &term : dim.terms()) {
        auto product = Wide(term.coefficient);
        for (const auto &atom : term.factors) product *= Wide(value_of(*atom));
        sum += product;
    }
    return saturate(sum);
}

bool is_variable(const Atom &atom) { return atom.kind == Atom::Kind::symbol || atom.kind == Atom::Kind::index; }

void collect_variables(const Dim &dim, std::vector<Dim> &found) {
    for (const Dim::Term &term : dim.terms()) {
        for (const auto &factor : term.factors) {
            if (!is_variable(*factor)) {
                collect_variables(factor->a, found);
                collect_variables(factor->b, found);
            } else if (std::ranges::none_of(found,
                                            [&](const Dim &seen) { return seen.atom()->text == factor->text; })) {
                found.emplace_back(factor);
            }
        }
    }
}

Dim substitute_atom(const std::shared_ptr<const Atom> &atom, const std::map<std::string, Dim> &replacements) {
    if (const auto found = replacements.find(atom->text); found != replacements.end()) return found->second;
    if (is_variable(*atom)) return Dim(atom);
    const Dim a = atom->a.substitute(replacements), b = atom->b.substitute(replacements);
    if (a == atom->a && b == atom->b) return Dim(atom);
    return atom->kind == Atom::Kind::div ? floor_div(a, b) : atom->kind == Atom::Kind::min ? min(a, b) : max(a, b);
}

} // namespace

Dim::Dim(int64_t value) {
    if (value != 0) terms_.push_back({value, {}});
}

Dim::Dim(std::shared_ptr<const Atom> atom) : terms_{{1, {std::move(atom)}}} {}

Dim Dim::from_terms(std::vector<Term> terms) {
    if (!std::ranges::is_sorted(terms, precedes)) std::ranges::sort(terms, precedes);
    collect_like_terms(terms);
    Dim sum;
    sum.terms_ = std::move(terms);
    return sum;
}

Dim Dim::symbol(const std::string &name, Range range) {
    if (range.min == range.max) return range.min;
    range.typical = std::clamp(range.typical, range.min, range.max);
    return Dim(std::make_shared<Atom>(Atom{Atom::Kind::symbol, name, range}));
}

Dim Dim::index(const Dim &extent, const std::string &name) {
    static std::atomic<uint64_t> count;
    // An extent that is 0 or 1 still needs an index, to tell the two apart.
    if (extent.upper_bound() <= 0 || (extent.upper_bound() == 1 && extent.lower_bound() == 1)) return 0;
    const Range range{0, std::min(extent.upper_bound(), max_elements) - 1, 0};
    // A fixed width makes the order of indices that of their creation, whatever came before.
    const std::string text = name.empty() ? fmt::format("_{:09}", count++) : name;
    return Dim(std::make_shared<Atom>(Atom{Atom::Kind::index, text, range, extent, 0, true}));
}

std::optional<int64_t> Dim::constant() const {
    if (terms_.empty()) return 0;
    if (terms_[0].factors.empty()) return terms_[0].coefficient;
    return {};
}

const Atom *Dim::atom() const {
    const bool single = terms_.size() == 1 && terms_[0].coefficient == 1 && terms_[0].factors.size() == 1;
    return single ? terms_[0].factors[0].get() : nullptr;
}

int64_t Dim::lower_bound() const { return saturate(interval_of(*this).first); }
int64_t Dim::upper_bound() const { return saturate(interval_of(*this).second); }

int64_t Dim::typical() const {
    // Typical extents may be too large together. No tensor is, so this only leaves room for the arithmetic of
    // estimates.
    constexpr int64_t largest = int64_t(1) << 40;
    if (const std::optional<int64_t> fixed = constant()) return *fixed;
    return std::clamp(value_from_atoms(*this, [](const Atom &atom) { return atom.range.typical; }), -largest, largest);
}

int64_t combine(Atom::Kind kind, int64_t a, int64_t b) {
    if (kind == Atom::Kind::div) return b <= 0 ? 0 : a / b - (a % b < 0 ? 1 : 0);
    return kind == Atom::Kind::min ? std::min(a, b) : std::max(a, b);
}

int64_t Dim::evaluate(const std::function<int64_t(const Atom &)> &value_of) const {
    return value_from_atoms(*this, [&](const Atom &atom) {
        return is_variable(atom) ? value_of(atom)
                                 : combine(atom.kind, atom.a.evaluate(value_of), atom.b.evaluate(value_of));
    });
}

Dim Dim::substitute(const std::map<std::string, Dim> &replacements) const {
    std::vector<Term> terms;
    for (const Term &term : terms_) {
        Dim product = term.coefficient;
        for (const auto &factor : term.factors) product = product * substitute_atom(factor, replacements);
        std::ranges::move(product.terms_, std::back_inserter(terms));
    }
    return from_terms(std::move(terms));
}

std::vector<Dim> Dim::variables() const {
    std::vector<Dim> found;
    collect_variables(*this, found);
    return found;
}

bool Dim::depends_on(const Dim &variable) const {
    const std::vector<Dim> all = variables();
    return std::ranges::find(all, variable) != all.end();
}

Dim operator+(const Dim &a, const Dim &b) {
    Dim sum;
    sum.terms_.reserve(a.terms_.size() + b.terms_.size());
    std::ranges::merge(a.terms_, b.terms_, std::back_inserter(sum.terms_), precedes);
    collect_like_terms(sum.terms_);
    return sum;
}

Dim operator*(const Dim &a, const Dim &b) {
    std::vector<Dim::Term> terms;
    terms.reserve(a.terms_.size() * b.terms_.size());
    for (const Dim::Term &left : a.terms_) {
        for (const Dim::Term &right : b.terms_) {
            Factors factors;
            std::ranges::merge(left.factors, right.factors, std::back_inserter(factors),
                               [](const auto &x, const auto &y) { return x->text < y->text; });
            terms.push_back({wrapping_multiply(left.coefficient, right.coefficient), std::move(factors)});
        }
    }
    return Dim::from_terms(std::move(terms));
}

bool operator==(const Dim &a, const Dim &b) {
    return std::ranges::equal(a.terms_, b.terms_, [](const Dim::Term &x, const Dim::Term &y) {
        return x.coefficient == y.coefficient && std::is_eq(compare(x.factors, y.factors));
    });
}

std::optional<Linear> linear_in(const Dim &value, const Dim &atom) {
    const std::string &text = atom.atom()->text;
    std::vector<Dim::Term> slope, rest;
    for (Dim::Term term : value.terms()) {
        const size_t power = std::erase_if(term.factors, [&](const auto &factor) { return factor->text == text; });
        if (power > 1) return {};
        (power == 1 ? slope : rest).push_back(std::move(term));
    }
    return Linear{Dim::from_terms(std::move(slope)), Dim::from_terms(std::move(rest))};
}

std::optional<Dim> stride_along(const Dim &value, const Dim &index) {
    if (!index.atom()) return 0;
    const std::optional<Linear> line = linear_in(value, index);
    if (!line || line->slope.depends_on(index) || line->rest.depends_on(index)) return {};
    return line->slope;
}

Dim element_count(const Shape &shape) {
    Dim count = 1;
    for (const Dim &extent : shape) count = count * extent;
    return count;
}

std::optional<std::vector<int64_t>> fixed_extents(const Shape &shape) {
    std::vector<int64_t> extents;
    for (const Dim &dim : shape) {
        const std::optional<int64_t> extent = dim.constant();
        if (!extent) return {};
        extents.push_back(*extent);
    }
    return extents;
}

std::vector<Dim> indices_over(const Shape &shape) {
    std::vector<Dim> indices;
    indices.reserve(shape.size());
    for (const Dim &extent : shape) indices.push_back(Dim::index(extent));
    return indices;
}

Dim flat_position(const Shape &shape, const std::vector<Dim> &indices) {
    Dim position = 0;
    for (size_t axis = 0; axis < shape.size(); axis++) position = position * shape[axis] + indices[axis];
    return position;
}

std::vector<Dim> indices_at(const Shape &shape, const Dim &position) {
    std::vector<Dim> indices(shape.size());
    Dim inner = 1, quotient = position;
    for (size_t axis = shape.size(); axis-- > 0;) {
        if (shape[axis] == 1) continue;
        inner = inner * shape[axis];
        const bool outermost =
            std::all_of(shape.begin(), shape.begin() + int(axis), [](const Dim &d) { return d == 1; });
        const Dim outer = outermost ? 0 : floor_div(position, inner);
        indices[axis] = quotient - outer * shape[axis];
        quotient = outer;
    }
    return indices;
}

} // namespace quench
