// 3x3 convolution with a quarter of the multiplies, and the same bits as the direct sum: see winograd.h.
#include "generators/algorithms.h"
#include "generators/product.h"

namespace quench {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Var;

constexpr uint32_t inverse_of_9 = 0x38E38E39;

Expr transform_input(const Var &i, const std::function<Expr(int)> &d) {
    const Expr a = d(4) - 4 * d(2), b = d(3) - 4 * d(1), e = d(4) - d(2), f = 2 * (d(3) - d(1));
    return mux(i, {4 * (d(0) - d(2)) + e, a + b, a - b, e + f, e - f, (d(5) - d(3)) - 2 * f});
}

Expr transform_output(const Var &i, const std::function<Expr(int)> &m) {
    const Expr a = m(1) + m(2), b = m(1) - m(2), e = m(3) + m(4), f = m(3) - m(4);
    return mux(i, {m(0) + a + e, b + 2 * f, a + 4 * e, b + 8 * f + 4 * m(5)});
}

} // namespace

WinogradStages winograd_algorithm(const KernelSpec &spec, const ProductSpec &product, const KernelInputs &inputs) {
    ProductTerms terms(spec, product, inputs);
    const std::vector<Var> &axes = terms.translate.axes();
    const Var &c = axes[0], &x = axes[1], &y = axes[2];
    const Var i("i"), j("j"), tx("tile_x"), ty("tile_y");
    const auto at = [&](std::vector<Expr> head) { return with_rest(std::move(head), axes, 3); };
    const Expr steps = Halide::Internal::simplify(terms.translate(floor_div(product.depth, product.group)));
    WinogradStages s{Func(),          Func("padded"), Func("across"),
                     Func("factors"), Func("sums"),   Func("products"),
                     Func("down"),    Func("tile"),   Halide::RDom(0, product.group, 0, steps)};
    const Halide::RDom &r = s.depth;

    s.padded(axes) = terms.factor(c, at({x, y}));
    s.across(at({c, i, y, tx})) = transform_input(i, [&](int k) -> Expr { return s.padded(at({c, 4 * tx + k, y})); });
    s.factors(at({c, tx, ty, i, j})) =
        transform_input(j, [&](int k) -> Expr { return s.across(at({c, i, 4 * ty + k, tx})); });
    // These sums may wrap. Halide only promises that for unsigned types, but matches its dot products on signed ones;
    // the instructions themselves wrap, and the tests have weights that make them.
    s.sums(at({c, tx, ty, i, j})) += ProductTerms::multiply(
        s.factors(at({terms.translate(product.first_channel) + r[1] * product.group + r[0], tx, ty, i, j})),
        terms.weight(c, r[0], r[1], steps, (j * 6 + i) * terms.translate(spec.axes[0].extent * product.depth)));
    s.products(at({c, i, j, tx, ty})) = Halide::reinterpret<uint32_t>(s.sums(at({c, tx, ty, i, j})));
    s.down(at({c, i, y, tx, ty})) =
        transform_output(y, [&](int k) -> Expr { return s.products(at({c, i, k, tx, ty})); });
    const Expr scaled = transform_output(x, [&](int k) -> Expr { return s.down(at({c, k, y, tx, ty})); });
    s.tile(at({c, x, y, tx, ty})) = (Halide::reinterpret<int32_t>(scaled * Expr(inverse_of_9)) >> 6) + terms.bias(c);
    s.output = terms.translate.output(s.tile(at({c, x % 4, y % 4, x / 4, y / 4})));
    return s;
}

} // namespace quench
