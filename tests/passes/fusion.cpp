// Each pass, for the graph that it leaves and for the values that its kernels give.
#include "graph/positions.h"
#include "graph/rewrite.h"
#include "tests/support/compiled_graph.h"
#include "tests/support/model.h"

namespace quench::testing {
namespace {

using Build = std::function<Tensor(Graph &, Tensor x)>;
using At = std::vector<Dim>;

Tensor each(Graph &graph, Tensor x, const std::function<Formula(const Formula &)> &f) {
    return graph.map(x.shape(), [&](const At &at) { return f(x(at)); });
}

/// The live maps, in order.
std::vector<Map> maps_of(const Graph &graph) {
    std::vector<Map> maps;
    for (const Node *node : graph.live_nodes()) {
        if (const auto *map = std::get_if<Map>(&node->definition); map && !node->is_constant) maps.push_back(*map);
    }
    return maps;
}

Graph graph_of(const Array &input, const Build &build) {
    Graph graph;
    const Tensor y = build(graph, graph.input("x", input.type, Shape(input.shape.begin(), input.shape.end())));
    graph.outputs.push_back({"y", y});
    return graph;
}

/// What the graph as built gives, by the evaluator of constants.
Array evaluated(const Array &input, const Build &build) {
    Graph graph;
    return build(graph, graph.constant(input)).value();
}

/// The maps that `pass` leaves. Also checks that they compute `expected`, by default what they did before.
std::vector<Map> after(void (*pass)(Graph &), const Array &input, const Build &build,
                       const std::optional<Array> &expected = {}) {
    Graph graph = graph_of(input, build);
    pass(graph);
    std::vector<Map> maps = maps_of(graph);
    const Array actual = CompiledGraph(graph, parse_target("host"), {.fuse = false}).run({input})[0];
    CHECK(difference(actual, expected ? *expected : evaluated(input, build)) == "");
    return maps;
}

Formula squared(const Formula &x) { return x * x; }

TEST_CASE("inline_moves cancels transposes, reshapes and sign flips") {
    const auto there_and_back = [](Graph &graph, Tensor x) {
        const auto flip = [](const Formula &value) { return value ^ 128; };
        const Tensor there = reshape(graph, transpose(graph, each(graph, x, flip), {2, 0, 1}), {6, 10});
        return each(graph, transpose(graph, reshape(graph, there, {5, 3, 4}), {1, 2, 0}), flip);
    };
    CHECK(after(inline_moves, Random(1).array(Type::u8, {3, 4, 5}), there_and_back).empty());
}

TEST_CASE("inline_moves stops before shuffles that do not cancel tangle their indices") {
    const auto shuffles = [](Graph &graph, Tensor x) {
        for (int i = 0; i < 12; i++)
            x = transpose(graph, reshape(graph, x, i % 2 ? Shape{10, 21} : Shape{14, 15}), {1, 0});
        return x;
    };
    const std::vector<Map> maps = after(inline_moves, Random(1).array(Type::u8, {6, 35}), shuffles);
    CHECK(maps.size() < 12);
    CHECK(std::ranges::none_of(maps, has_tangled_indices, &Map::formula));
}

TEST_CASE("fuse_elementwise joins branches that meet again, but repeats no work for a broadcast") {
    const Array input = Random(1).array(Type::f32, {19});
    const auto gated = [](Graph &graph, Tensor x) {
        const Tensor a = each(graph, x, squared), b = each(graph, a, [](const Formula &v) { return v + 3; });
        return graph.map(x.shape(), [&](const At &at) { return a(at) / b(at); });
    };
    CHECK(after(fuse_elementwise, input, gated).size() == 1);
    const auto outer_product = [](Graph &graph, Tensor x) {
        const Tensor a = each(graph, x, squared);
        return graph.map({19, 19}, [&](const At &at) { return a(At{at[0]}) * x(At{at[1]}); });
    };
    CHECK(after(fuse_elementwise, input, outer_product).size() == 2);
}

TEST_CASE("fuse_epilogues gives the sum of two products to the later one") {
    Random random(1);
    const Array input = random.array(Type::u8, {5, 7}), weights = random.array(Type::s8, {3, 7});
    const auto with_sums = [&](bool as_products) {
        return [&, as_products](Graph &graph, Tensor x) {
            const Tensor w = graph.constant(weights);
            const auto sums = [&] {
                if (as_products)
                    return graph.product({5, 3}, {x, w}, [](const Formula &sum, const At &) { return sum; });
                return graph.map({5, 3}, [&](const At &at) {
                    return reduce(Op::sum, {7}, [&](const At &k) {
                        return cast(Type::s32, x(At{at[0], k[0]})) * cast(Type::s32, w(At{at[1], k[0]}));
                    });
                });
            };
            const Tensor a = sums(), b = sums();
            return graph.map({5, 3}, [&](const At &at) { return a(at) - 3 * b(at); });
        };
    };
    const std::vector<Map> maps = after(fuse_epilogues, input, with_sums(true), evaluated(input, with_sums(false)));
    REQUIRE(maps.size() == 2);
    CHECK(maps[0].formula->op == Op::accumulator);
    CHECK(maps[1].product);
}

TEST_CASE("fuse_rows makes one kernel of a normalization, with each reduction once") {
    const auto normalization = [](Graph &graph, Tensor x) {
        const auto over_rows = [&](Op op, Tensor of) {
            return graph.map({3}, [&](const At &row) {
                return reduce(op, {70}, [&](const At &along) { return of(At{row[0], along[0]}); });
            });
        };
        const Tensor top = over_rows(Op::maximum, x);
        const Tensor shifted = graph.map(x.shape(), [&](const At &at) { return squared(x(at) - top(At{at[0]})); });
        const Tensor total = over_rows(Op::sum, shifted);
        return graph.map(x.shape(), [&](const At &at) { return shifted(at) ^ total(At{at[0]}); });
    };
    const std::vector<Map> maps = after(fuse_rows, Random(1).array(Type::s32, {3, 70}), normalization);
    REQUIRE(maps.size() == 1);
    CHECK(parts_of(maps[0].formula, Op::sum).size() == 1);
}

TEST_CASE("look_up_bytes makes a table of a long function of one byte, and of nothing else") {
    const auto scrambled = [](Formula byte, int rounds, const Formula &salt) {
        for (int i = 0; i < rounds; i++) byte = (byte * 37 + salt) ^ i;
        return byte;
    };
    const auto tables_in = [](const Map &map) {
        return std::ranges::count_if(parts_of(map.formula, Op::load),
                                     [](const Formula &load) { return !load->operands[0].dim(); });
    };
    for (const Type type : {Type::u8, Type::s8}) {
        const Array input = Random(3).array(type, {3000});
        const Formula salt = literal(type, 11);
        const auto maps_for = [&](const std::function<Formula(const Formula &, const Formula &)> &f) {
            return after(look_up_bytes, input, [&](Graph &graph, Tensor x) {
                return graph.map(x.shape(), [&](const At &at) { return f(x(at), x(At{2999 - at[0]})); });
            });
        };
        CHECK(tables_in(maps_for([&](auto a, auto) { return scrambled(a, 15, salt); }).at(0)) == 1);
        CHECK(tables_in(maps_for([&](auto a, auto b) { return scrambled(a, 15, salt) + b; }).at(0)) == 1);
        CHECK(tables_in(maps_for([&](auto a, auto) { return scrambled(a, 3, salt); }).at(0)) == 0);
        CHECK(tables_in(maps_for([&](auto a, auto b) { return scrambled(a, 15, b); }).at(0)) == 0);
        // A byte that is computed is stored first.
        const std::vector<Map> two = maps_for([&](auto a, auto b) { return scrambled(a + b, 15, salt); });
        CHECK((two.size() == 2 && tables_in(two.back()) == 1));
    }
}

TEST_CASE("avoid_divisions multiplies by an inverse only where no byte can tell") {
    Array bytes = Array::zeros(Type::u8, {256});
    for (int i = 0; i < 256; i++) bytes.as<uint8_t>()[i] = uint8_t(i);
    const auto divides = [](const Array &input, float from, float to) {
        const auto requantized = [&](Graph &graph, Tensor x) {
            return each(graph, x, [&](const Formula &q) {
                return apply(Op::round_small, {clamp(cast(Type::f32, q) * from / to, 0, 255)});
            });
        };
        return !parts_of(after(avoid_divisions, input, requantized).at(0).formula, Op::divide).empty();
    };
    CHECK(!divides(bytes, 0.0173F, 0.0291F));
    // Half of these quotients are near ties, and the inverse takes some the other way.
    CHECK(divides(bytes, 0.11F, 0.22F));
    CHECK(divides(Random(1).array(Type::u16, {256}), 0.0173F, 0.0291F));
}

TEST_CASE("skip_byte_round_trips keeps values wide, unless the bytes wrap") {
    std::vector<float> ties = {NAN, INFINITY, -INFINITY, 1e30F};
    for (int i = -600; i <= 600; i++) ties.push_back(float(i) / 2);
    const Array input = Array::of(Type::f32, {std::ssize(ties)}, ties);
    for (const Type wide : {Type::f32, Type::s32}) {
        for (const int zero : {100, 101}) {
            const auto round_trip = [&](Graph &graph, Tensor x) {
                return each(graph, x, [&](const Formula &real) {
                    const Formula byte = cast(Type::u8, apply(Op::round_small, {clamp(real, -100, 155)}) + zero);
                    return cast(wide, cast(Type::s8, byte ^ 128));
                });
            };
            const Formula formula = after(skip_byte_round_trips, input, round_trip).at(0).formula;
            CHECK(contains(formula, [](const Formula &part) { return size_of(part.type()) == 1; }) == (zero == 101));
        }
    }
}

TEST_CASE("run_depth_first computes large layers in parts, each with the rows that its windows need") {
    const auto smoothed = [](Graph &graph, Tensor x) {
        const Tensor a = each(graph, x, squared);
        return graph.map(x.shape(), [&](const At &at) {
            const auto row = [&](int step) { return a(At{at[0], at[1], min(max(at[2] + step, 0), 249), at[3]}); };
            return row(-1) + 2 * row(0) + 3 * row(1);
        });
    };
    const auto pass = [](Graph &graph) { run_depth_first(graph, parse_target("x86-64-amx"), 1 << 20); };
    CHECK(after(pass, Random(1).array(Type::s32, {1, 2, 250, 250}), smoothed).size() >= 4);
}

TEST_CASE("run_depth_first leaves whole a layer that sums over all its rows") {
    const auto centred = [](Graph &graph, Tensor x) {
        const Tensor a = graph.map(x.shape(), [&](const At &at) {
            return x(at) - reduce(Op::sum, {250}, [&](const At &row) { return x(At{0, at[1], row[0], 0}); });
        });
        return each(graph, a, squared);
    };
    const auto pass = [](Graph &graph) { run_depth_first(graph, parse_target("host"), 1 << 20); };
    CHECK(after(pass, Random(1).array(Type::s32, {1, 2, 250, 250}), centred).size() == 2);
}

TEST_CASE("kernels are selected for chains ten times as long as DenseNet's nodes") {
    constexpr int64_t length = 5000;
    const auto program_of = [](const Build &link) {
        Graph graph = graph_of(Array::zeros(Type::s32, {4, 4}), [&](Graph &chain, Tensor x) {
            for (int i = 0; i < length; i++) {
                chain.origins = {std::to_string(i)};
                x = link(chain, x);
            }
            return x;
        });
        return select_kernels(graph, parse_target("host"), {});
    };
    CHECK(program_of([](Graph &graph, Tensor x) { return transpose(graph, x, {1, 0}); }).calls.size() == 1);
    CHECK(program_of([](Graph &graph, Tensor x) { return each(graph, x, squared); }).calls.size() < length / 100);
    const Program dense = program_of(
        [](Graph &graph, Tensor x) { return graph.concat({x, each(graph, graph.inputs[0].tensor, squared)}, 0); });
    CHECK(dense.buffers.size() < length / 100);
}

} // namespace
} // namespace quench::testing
