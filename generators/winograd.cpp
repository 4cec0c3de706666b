// Convolution with a quarter of, or along one axis half of, the multiplies, and the same bits as the direct sum: see
// winograd.h.
#include "generators/winograd.h"

#include "generators/algorithms.h"
#include "generators/product.h"

namespace quench {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Var;

constexpr uint32_t inverse_of_3 = 0xAAAAAAAB;

Expr transform_input(const WinogradAxis &axis, const Var &i, const std::function<Expr(int)> &d) {
    if (axis.taps == 1) return d(0);
    const Expr a = d(4) - 4 * d(2), b = d(3) - 4 * d(1), e = d(4) - d(2), f = 2 * (d(3) - d(1));
    return mux(i, {4 * (d(0) - d(2)) + e, a + b, a - b, e + f, e - f, (d(5) - d(3)) - 2 * f});
}

Expr transform_output(const WinogradAxis &axis, const Var &i, const std::function<Expr(int)> &m) {
    if (axis.taps == 1) return m(0);
    const Expr a = m(1) + m(2), b = m(1) - m(2), e = m(3) + m(4), f = m(3) - m(4);
    std::vector<Expr> results = {m(0) + a + e, b + 2 * f, a + 4 * e, b + 8 * f};
    results.resize(axis.tile);
    results.back() += 4 * m(5);
    return mux(i, results);
}

} // namespace

WinogradStages winograd_algorithm(const KernelSpec &spec, const ProductSpec &product, const KernelInputs &inputs) {
    ProductTerms terms(spec, product, inputs);
    const std::vector<Var> &axes = terms.translate.axes();
    const Var &c = axes[0], &x = axes[1], &y = axes[2];
    const Var i("i"), j("j"), tx("tile_x"), ty("tile_y");
    const WinogradAxis across(product.pixels[0].window.taps), down(product.pixels[1].window.taps);
    const auto at = [&](std::vector<Expr> head) { return with_rest(std::move(head), axes, 3); };
    const Expr steps = Halide::Internal::simplify(terms.translate(floor_div(product.depth, product.group)));
    WinogradStages s{Func(),          Func("padded"), Func("across"),
                     Func("factors"), Func("sums"),   Func("products"),
                     Func("down"),    Func("tile"),   Halide::RDom(0, product.group, 0, steps)};
    const Halide::RDom &r = s.depth;

    s.padded(axes) = terms.factor(c, at({x, y}));
    s.across(at({c, i, y, tx})) =
        transform_input(across, i, [&](int k) -> Expr { return s.padded(at({c, across.tile * tx + k, y})); });
    s.factors(at({c, tx, ty, i, j})) =
        transform_input(down, j, [&](int k) -> Expr { return s.across(at({c, i, down.tile * ty + k, tx})); });
    // These sums may wrap. Halide only promises that for unsigned types, but matches its dot products on signed ones;
    // the instructions themselves wrap, and the tests have weights that make them.
    s.sums(at({c, tx, ty, i, j})) += ProductTerms::multiply(
        s.factors(at({terms.translate(product.first_channel) + r[1] * product.group + r[0], tx, ty, i, j})),
        terms.weight(c, r[0], r[1], steps,
                     (j * across.points + i) * terms.translate(spec.axes[0].extent * product.depth)));
    s.products(at({c, i, j, tx, ty})) = Halide::reinterpret<uint32_t>(s.sums(at({c, tx, ty, i, j})));
    s.down(at({c, i, y, tx, ty})) =
        transform_output(down, y, [&](int k) -> Expr { return s.products(at({c, i, k, tx, ty})); });
    const Expr scaled = transform_output(across, x, [&](int k) -> Expr { return s.down(at({c, k, y, tx, ty})); });
    const bool is_twice = across.taps > 1 && down.taps > 1;
    const Expr inverse(is_twice ? inverse_of_3 * inverse_of_3 : inverse_of_3);
    s.tile(at({c, x, y, tx, ty})) =
        (Halide::reinterpret<int32_t>(scaled * inverse) >> (is_twice ? 6 : 3)) + terms.bias(c);
    s.output = terms.translate.output(s.tile(at({c, x % across.tile, y % down.tile, x / across.tile, y / down.tile})));
    return s;
}

} // namespace quench
