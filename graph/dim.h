// Symbolic integers: extents, indices and addresses.
//
// A Dim is a polynomial with integer coefficients, kept in a canonical form, over atoms: symbols (free dimensions),
// loop indices, and the quotients, minima and maxima that did not simplify. Two Dims that compare equal always have
// the same value; two that differ may still have.
#pragma once
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace quench {

/// The most elements that a tensor may have, and so the largest extent.
constexpr int64_t max_elements = std::numeric_limits<int32_t>::max();

struct Range {
    int64_t min = 1, max = max_elements;
    int64_t typical = 1; ///< what schedules and the memory plan are tuned for
};

struct Atom;

class Dim {
public:
    struct Term {
        int64_t coefficient;
        std::vector<std::shared_ptr<const Atom>> factors; ///< sorted by text; empty for the constant term
    };

    Dim(int64_t value = 0); // NOLINT(google-explicit-constructor): integers are Dims
    explicit Dim(std::shared_ptr<const Atom> atom);

    /// A free dimension, or an extent found at run time. Symbols are told apart by `name`, a C identifier.
    static Dim symbol(const std::string &name, Range range);
    /// A loop variable in [0, extent), distinct from all others unless it is given the name of one. It is the
    /// constant 0 if the extent is always 0 or always 1.
    static Dim index(const Dim &extent, const std::string &name = "");

    std::optional<int64_t> constant() const;
    /// Bounds over every value of the symbols and indices. They saturate at the limits of int64_t.
    int64_t lower_bound() const;
    int64_t upper_bound() const;
    /// The value with every symbol at its typical value and every index at 0. Within +-2^40, unless it is constant.
    int64_t typical() const;
    /// The value, given that of each symbol and index.
    int64_t evaluate(const std::function<int64_t(const Atom &)> &value_of) const;

    /// Replaces atoms, by their text, and simplifies again.
    Dim substitute(const std::map<std::string, Dim> &replacements) const;
    /// The symbols and indices that the value depends on, each once.
    std::vector<Dim> variables() const;
    bool depends_on(const Dim &variable) const;
    /// The atom, if this is exactly one.
    const Atom *atom() const;
    const std::vector<Term> &terms() const { return terms_; }

    /// Canonical, with div (rounding down), min and max as calls: "2*div(H + 1, 2) + -1".
    std::string text() const;
    /// Reads what text() wrote, given the Dim of each name.
    static Dim parse(const std::string &text, const std::map<std::string, Dim> &variables);

    friend Dim operator+(const Dim &a, const Dim &b);
    friend Dim operator*(const Dim &a, const Dim &b);
    friend bool operator==(const Dim &a, const Dim &b);
    static Dim from_terms(std::vector<Term> terms);

private:
    std::vector<Term> terms_;
};

struct Atom {
    enum class Kind : uint8_t { symbol, index, div, min, max } kind;
    std::string text; ///< identifies the atom; for a symbol or an index, its name
    Range range;
    Dim a, b; ///< the operands; an index has its extent in `a`
    bool has_index = false;
};

inline Dim operator-(const Dim &a) { return a * -1; }
inline Dim operator-(const Dim &a, const Dim &b) { return a + -b; }
/// The divisor of these four must not be negative. Where it is 0, the quotient is some value within its bounds.
Dim floor_div(const Dim &a, const Dim &b);
inline Dim ceil_div(const Dim &a, const Dim &b) { return floor_div(a + b - 1, b); }
inline Dim mod(const Dim &a, const Dim &b) { return a - floor_div(a, b) * b; }
inline Dim round_up(const Dim &a, const Dim &b) { return ceil_div(a, b) * b; }
Dim min(const Dim &a, const Dim &b);
Dim max(const Dim &a, const Dim &b);
/// True only if a <= b for every value of the symbols and indices.
bool provably_at_most(const Dim &a, const Dim &b);

/// The value of a div, min or max atom.
int64_t combine(Atom::Kind kind, int64_t a, int64_t b);

struct Linear {
    Dim slope, rest;
};
/// `value` as slope * atom + rest, where the two may still hold the atom inside others.
std::optional<Linear> linear_in(const Dim &value, const Dim &atom);
/// How much `value` grows with each step of `index`, if that is the same for all steps.
std::optional<Dim> stride_along(const Dim &value, const Dim &index);

using Shape = std::vector<Dim>;

Dim element_count(const Shape &shape);
/// The extents, if all are constant.
std::optional<std::vector<int64_t>> fixed_extents(const Shape &shape);
/// A fresh index for each axis.
std::vector<Dim> indices_over(const Shape &shape);
/// Between indices and a position in row-major order.
Dim flat_position(const Shape &shape, const std::vector<Dim> &indices);
std::vector<Dim> indices_at(const Shape &shape, const Dim &position);
/// "[N, 3, 224, 224]"
std::string text_of(const Shape &shape);

} // namespace quench
