// The hand rules for products.
#include "schedules/rules.h"

#include "generators/winograd.h"
#include "graph/rewrite.h"
#include "schedules/rule_terms.h"

#include <bit>
#include <numeric>

namespace quench {
namespace {

struct Tile {
    int64_t vectors = 1, width = 1, height = 1;
};

/// Whether the last tile along the channels, and along a row, may hold only what is left. That doubles the code, so it
/// must save some of the time.
struct ShortTiles {
    bool channels = false, row = false;
    static constexpr double channels_toll = 1.02, row_toll = 1.04;
};

/// The cycles for `extent` things in tiles of `size`, given those of a tile.
double tiled_cycles(int64_t extent, int64_t size, bool may_be_short, double toll,
                    const std::function<double(int64_t)> &cycles) {
    const int64_t whole = extent / size, rest = extent % size;
    const double repeating = double(ceil_of(extent, size)) * cycles(size);
    return may_be_short && rest != 0 ? std::min(repeating, toll * (double(whole) * cycles(size) + cycles(rest)))
                                     : repeating;
}

/// The registers that a step needs beside its sums and weights: a broadcast input, a product unless the instruction
/// adds it at once, the ones that widen pairs, and the second weights of a chain.
int spare_registers(const ProductSpec &product, const Target &target) {
    if (product.has_safe_pairs) return product.lists && product.lists->has_chains ? 3 + product.lists->vectors : 3;
    const bool is_fused = product.factor_type != Type::s16 || target.multiply == Multiply::mixed_bytes ||
                          target.architecture == Architecture::arm64;
    return is_fused ? 1 : 2;
}

/// The register tile with the fewest cycles for a layer of `vectors` x `width` x `height` sums.
Tile best_tile(const Target &target, int64_t vectors, int64_t width, int64_t height, const ProductSpec &product,
               const std::function<bool(const Tile &)> &allows, ShortTiles short_tiles = {}) {
    const int spare = spare_registers(product, target), parts = product.factor_type == Type::f64 ? 2 : 1; // of a vector
    // Two multiplies or two loads a cycle, and four cycles from one sum to the next.
    const auto step = [&](int64_t block, int64_t pixels) {
        const int64_t v = block * parts;
        return double(std::max<int64_t>({v * pixels, v + pixels, spare == 1 ? 8 : 2})) / 2 + 0.1 * double(v + pixels) +
               0.3;
    };
    // For Arm, LLVM loads several inputs ahead, and spills sums to make room.
    const int registers = target.vector_registers - (target.architecture == Architecture::arm64 ? 4 : 0);
    Tile best;
    double least = std::numeric_limits<double>::max();
    for (int64_t v = 1; v <= std::min<int64_t>(vectors, 8); v++) {
        for (int64_t h = 1; h <= std::min<int64_t>(height, 4); h++) {
            for (int64_t w = 1; w <= std::min<int64_t>(width, 16); w++) {
                const int64_t pixels = w * h, sums = v * pixels;
                if (parts * (sums + (pixels > 1 ? v : 0)) + spare > registers || pixels > 16 || !allows({v, w, h}))
                    continue;
                const auto row = [&](int64_t block) {
                    return tiled_cycles(width, w, short_tiles.row, ShortTiles::row_toll,
                                        [&](int64_t n) { return step(block, n * h); });
                };
                const double steps = tiled_cycles(vectors, v, short_tiles.channels, ShortTiles::channels_toll, row);
                const double odd =
                    std::has_single_bit(uint64_t(v)) || target.vector_bytes == 64 ? 1 : 1.04; // narrower stores
                const double cycles = steps * odd * double(ceil_of(height, h));
                if (cycles < least) least = cycles, best = {v, w, h};
            }
        }
    }
    return best;
}

/// The bytes of the first cache that a line uses up, among lines `pitch` bytes apart. Those crowd into few of its sets,
/// which repeat every 4 KiB.
int64_t cache_footprint(int64_t pitch) { return std::max<int64_t>(64, std::gcd(pitch, 4 * kib)); }

bool shares_weights(const ProductSpec &product, size_t axis) {
    return axis <= product.pixels.size() && product.pixels[axis - 1].weights_stride == 0;
}

/// The vectors of a direct product, and its pixels that have the same weights.
Tile whole_layer(const KernelSpec &spec, const ProductSpec &product) {
    return {ceil_of(extent_of(spec, 0), product.lanes), shares_weights(product, 1) ? extent_of(spec, 1) : 1,
            shares_weights(product, 2) ? extent_of(spec, 2) : 1};
}

/// What a tile's vectors must divide, or 0. They must all read the same inputs, and divide a free extent, which is a
/// multiple of 4 vectors.
int64_t vectors_to_divide(const KernelSpec &spec, const ProductSpec &product) {
    return product.group_channels != 0      ? product.group_channels / product.lanes
           : spec.axes[0].extent.constant() ? 0
                                            : 4;
}

/// A user's value stands only if it divides `whole`.
int decide_vectors(int64_t rule, int64_t most, int64_t whole, KnobSetter &knob) {
    const int vectors = knob("vectors", rule, 1, most);
    return whole % vectors == 0 ? vectors : knob("vectors", 0, rule, rule);
}

void decide_matrix_tile(const KernelSpec &spec, const ProductSpec &product, KnobSetter &knob) {
    const Tile layer = whole_layer(spec, product);
    const int64_t whole = vectors_to_divide(spec, product);
    // A product takes a cycle for each row, but at least 8, and a load as long. Channels go two vectors at a time.
    const auto cycles = [&](const Tile &tile) {
        const int64_t across = ceil_of(tile.width, matrix_rows), rows = ceil_of(tile.width, across);
        const auto step = [&](int64_t v) {
            const int64_t pixel_tiles = across * tile.height;
            return std::max(v * pixel_tiles * std::max<int64_t>(rows, 8), v * matrix_rows + pixel_tiles * rows) + 8;
        };
        return ceil_of(layer.vectors, tile.vectors) * ceil_of(layer.width, tile.width) *
               ceil_of(layer.height, tile.height) * (tile.vectors / 2 * step(2) + tile.vectors % 2 * step(1));
    };
    Tile best;
    for (const int64_t v : {2, 3, 5, 1}) {
        if (v > layer.vectors || whole % v != 0) continue;
        for (int64_t h = 1; h <= std::min<int64_t>(layer.height, 2); h++) {
            for (int64_t w = 1; w <= std::min(layer.width, int64_t{2} * matrix_rows / h); w++)
                best = cycles({v, w, h}) < cycles(best) ? Tile{v, w, h} : best;
        }
    }
    decide_vectors(best.vectors, std::min<int64_t>(layer.vectors, 8), whole, knob);
    // A row that may be shorter is cut evenly at run time, and gets the most that the tiles hold.
    const int64_t room = ceil_of(best.width, matrix_rows) * matrix_rows;
    const int width = knob("width", provably_at_most(best.width, spec.axes[1].extent) ? best.width : room, 1,
                           std::min<int64_t>(limit_of(spec, 1), int64_t{2} * matrix_rows));
    knob("height", best.height, 1, width > matrix_rows ? 1 : std::min<int64_t>(limit_of(spec, 2), 2));
}

void decide_register_tile(const KernelSpec &spec, const ProductSpec &product, const Target &target, KnobSetter &knob) {
    const auto [vectors, width, height] = whole_layer(spec, product);
    const int64_t whole = vectors_to_divide(spec, product);
    const bool has_rows = spec.axes.size() > 2;
    const int64_t full_vectors = extent_of(spec, 0) / product.lanes;
    const bool may_be_short = whole == 0 && full_vectors == vectors;
    const ShortTiles short_tiles{may_be_short && knob.decided.at("store_vectors") == 1,
                                 has_rows && spec.axes[1].extent.constant()};
    const PixelAxis &across = product.pixels[0];
    const int64_t pitch =
        (product.is_staged() && product.group_channels == 0 ? typical(product.depth) : typical(across.input_stride)) *
        across.window.stride * size_of(product.factor_type);
    const int64_t widest = 28 * kib / cache_footprint(pitch); // 7 of at least 8 ways
    const Tile tile = best_tile(
        target, vectors, width, height, product,
        [&](const Tile &each) {
            // A free extent below its tile falls back to single pixels, which must be rare and still fill the pipeline.
            const bool risks_fallback = each.width > 7 && !provably_at_most(each.width, spec.axes[1].extent);
            const bool shares_inputs = !product.lists || each.vectors == product.lists->vectors;
            return whole % each.vectors == 0 && shares_inputs && !risks_fallback && each.width <= widest;
        },
        short_tiles);
    // A short sum is unrolled, and gains 10% (Zen 5) if half the tile leaves registers for all its weights.
    const bool halves = product.depth.upper_bound() <= 4 * product.group && tile.vectors > 4 && tile.vectors % 2 == 0;
    // A tile takes exactly the channels of one list.
    const int tile_vectors = product.lists ? knob("vectors", 0, product.lists->vectors, product.lists->vectors)
                                           : decide_vectors(tile.vectors / (halves ? 2 : 1),
                                                            std::min<int64_t>(full_vectors, 16), whole, knob);
    if (may_be_short && vectors % tile_vectors != 0 &&
        vectors % std::gcd(tile_vectors, knob.decided.at("store_vectors")) == 0)
        knob("short_block", 1, product.lists ? 1 : 0, 1);
    const int tile_width = knob("width", tile.width, 1, std::min<int64_t>(limit_of(spec, 1), 32));
    if (short_tiles.row && width % tile_width != 0)
        knob("short_tile", double(ceil_of(width, tile_width) * tile_width) > ShortTiles::row_toll * double(width), 0,
             1);
    knob("height", tile.height, 1, std::min<int64_t>(limit_of(spec, 2), 8));
}

void decide_direct(const KernelSpec &spec, const ProductSpec &product, const Target &target, KnobSetter &knob) {
    // The plan has made room for the matrix unit, but only now are the pixels in their final rows.
    if (is_set(knob.decided, "matrix") &&
        knob("matrix", matrix_pays(extent_of(spec, 1), typical(product.depth), product.taps()), 0,
             shares_weights(product, 1)) != 0)
        decide_matrix_tile(spec, product, knob);
    else
        decide_register_tile(spec, product, target, knob);
    const int64_t channels = extent_of(spec, 0), vectors = channels / product.lanes;
    const int64_t tile_vectors = knob.decided.at("vectors"), tile_width = knob.decided.at("width"),
                  tile_height = knob.decided.at("height");
    const bool has_rows = spec.axes.size() > 2;

    // A band is a run of tiles along the second pixel axis, or the only one. All channels are computed for one band
    // before the next, so its input should stay in cache, and the weights too unless they are few.
    const int64_t tiles = has_rows ? ceil_of(extent_of(spec, 2), tile_height) : ceil_of(extent_of(spec, 1), tile_width);
    const int64_t taps = product.taps();
    int64_t strides = 1;
    for (const PixelAxis &axis : product.pixels) strides *= axis.window.stride;
    const int64_t depth = typical(product.depth),
                  pixel_bytes = (product.row_pitch != 0 ? product.row_pitch : depth) * size_of(product.factor_type);
    int64_t tile_bytes = pixel_bytes * strides * (has_rows ? tile_height * extent_of(spec, 1) : tile_width);
    const int64_t weight_bytes = channels * depth * taps * size_of(spec.operands[ProductSpec::weights].type);
    // A matrix unit gets through its weights so fast that even few of them must be fetched ahead.
    const bool uses_matrix = is_set(knob.decided, "matrix");
    const bool stages_input = product.is_staged() || is_set(knob.decided, "align_input");
    const bool streams_weights = weight_bytes > (uses_matrix ? 96 : 256) * kib && vectors >= 2 * tile_vectors;
    int64_t band_bytes = streams_weights ? 384 * kib : taps > 1 || uses_matrix ? 64 * kib : 16 * kib;
    // Short sums of floats, such as attention's scores, soon wait for their stores if those go to many rows in turn.
    if (is_float(product.factor_type) && !has_rows && taps == 1 && depth <= 256) band_bytes = 16 * tile_bytes;
    // A tile that writes part of a line should find it in cache for the next.
    const int64_t written = size_of(spec.formula.type());
    if (!streams_weights && !has_rows && tile_vectors < vectors && tile_vectors * product.lanes * written < 64)
        tile_bytes = std::max(tile_bytes, tile_width * cache_footprint(typical(spec.axes[1].stride) * written));
    int64_t bands = ceil_of(tiles * tile_bytes, band_bytes);
    // Inputs that another core has written come too slowly for a matrix unit, so unless the weights outweigh them,
    // each thread keeps its pixels. A staged band cannot be shared out by channels too, so there must be more of them.
    const bool keeps_pixels = uses_matrix && streams_weights && tiles >= 2 && weight_bytes <= 2 * tiles * tile_bytes;
    const bool splits_channels =
        vectors >= 2 * tile_vectors && !keeps_pixels && (streams_weights ? bands < 4 : tiles < 8);
    if (keeps_pixels && stages_input && tiles >= 16) bands = std::max<int64_t>(bands, 4);
    if (!splits_channels) bands = 2 * ceil_of(bands, 2);
    const bool is_free = !spec.axes[has_rows ? 2 : 1].extent.constant();
    knob("band", is_free && splits_channels ? ceil_of(band_bytes, tile_bytes) : ceil_of(tiles, bands), 1, 1 << 20);
    knob("split_channels", keeps_pixels && !stages_input ? 2 : splits_channels, 0, stages_input ? 1 : 2);

    knob("prefetch", weight_bytes >= 128 * kib, 0, product.depth.constant() && product.weights_pitch == 0);
    const int64_t steps = typical(product.steps());
    // Weights that only one tile uses have no later tiles to be fetched during.
    const bool uses_weights_once = tiles == 1 && (!has_rows || extent_of(spec, 1) <= tile_width);
    if (!uses_matrix && uses_weights_once && product.weights_pitch == 0) {
        // It gains 10% from the third cache, and nothing from memory (Zen 5).
        knob("prefetch_bytes", weight_bytes >= 512 * kib && weight_bytes <= 8192 * kib ? kib : 0, 0, 16 * kib);
    } else if (!uses_matrix && taps == 1 && !large_operands(spec).empty()) {
        // A tile of bytes has too few lines to wait long for.
        knob("prefetch_epilogue", steps >= 64 && size_of(spec.formula.type()) > 1, 0, 1);
    }
    // A step of floats in 16 registers is so short that its loop costs 2% (Zen 3).
    const bool pairs_steps = is_float(product.factor_type) && target.vector_registers == 16 && steps % 2 == 0;
    knob("unroll", steps <= 4 ? steps : pairs_steps ? 2 : 1, 1, product.depth.constant() && !uses_matrix ? 8 : 1);
}

void decide_depthwise(const KernelSpec &spec, const ProductSpec &product, const Target &target, KnobSetter &knob) {
    const int64_t vectors = extent_of(spec, 0) / product.lanes, width = extent_of(spec, 1);
    // Interleaving is cheaper on longer runs of channels. Floats need none, and keep one vector's weights in registers.
    int64_t run = product.group == 1 ? 1 : product.rows == 1 ? 32 / product.lanes : 2;
    // A run that does not divide the channels repeats some, which pays only where one row bears all the interleaving.
    while (vectors % run != 0 && (vectors <= 4 * run || product.rows > 1)) run /= 2;
    const int tile_vectors = knob("vectors", run, 1, std::min<int64_t>(vectors, 4));
    // With 16 registers, LLVM spills both the weights and the sums of an unrolled tile: 20% slower (Zen 5, AVX2).
    const int64_t steps_in_sum = product.pixels[0].window.taps * product.row_steps();
    const bool unrolls = steps_in_sum <= 16 && target.vector_registers == 32;
    knob("unrolled_loops", unrolls ? 2 : 0, 0, steps_in_sum <= 64 ? 2 : 0);
    // Unrolled bytes gain 7% (Zen 5) from a tile that leaves registers for the weights.
    const int sums = target.vector_registers == 16 || (unrolls && product.group > 1) ? 8 : 16;
    const int64_t most = std::max(1, sums / (tile_vectors * product.rows));
    int64_t best = 1;
    const auto cost = [&](int64_t w) { return ceil_of(width, w) * (2 * w + 1); };
    for (int64_t w = 2; w <= std::min(most, width); w++) best = cost(w) <= cost(best) ? w : best;
    knob("width", best, 1, std::min<int64_t>(limit_of(spec, 1), 16));

    // Where neighbouring rows read the same groups of rows, a band interleaves them once, and keeps them in L1.
    const int64_t stride = product.pixels[1].window.stride, steps = ceil_of(extent_of(spec, 2), product.rows);
    const int64_t group_bytes = width * product.pixels[0].window.stride * tile_vectors * target.vector_bytes;
    const int64_t unit = product.row_unit();
    const int64_t shared = (product.row_steps() - 1) * product.group_height() / unit,
                  added = product.rows * stride / unit;
    const int64_t tallest = shared == 0 ? 1 : std::max<int64_t>((32 * kib / group_bytes - shared) / added, 2);
    const bool splits_channels = steps <= tallest && vectors >= 4 * tile_vectors && spec.axes[2].extent.constant();
    knob("band", splits_channels ? steps : ceil_of(steps, 2 * ceil_of(steps, 2 * tallest)), 1, 1 << 20);
    knob("split_channels", splits_channels, 0, 1);
}

void decide_winograd(const KernelSpec &spec, const ProductSpec &product, const Target &target, KnobSetter &knob) {
    const int64_t vectors = extent_of(spec, 0) / product.lanes, whole = vectors_to_divide(spec, product);
    const WinogradAxis x(product.pixels[0].window.taps), y(product.pixels[1].window.taps);
    const int64_t across = ceil_of(extent_of(spec, 1), x.tile), down = ceil_of(extent_of(spec, 2), y.tile);
    const Tile tile = best_tile(target, vectors, across, down, product, [&](const Tile &each) {
        return std::has_single_bit(uint64_t(each.vectors)) && each.vectors <= 4 && whole % each.vectors == 0;
    });
    decide_vectors(tile.vectors, std::min<int64_t>(vectors, 4), whole, knob);
    // Narrow groups are taken several at a time, so that their inputs come in longer runs.
    int64_t channels = extent_of(spec, 0);
    if (const int64_t each = product.group_channels)
        channels = each * knob("groups", ceil_of(32, each), 1, channels / each);
    const int width = knob("width", tile.width, 1, std::min<int64_t>(ceil_of(limit_of(spec, 1), x.tile), 16));
    const int height = knob("height", tile.height, 1, std::min<int64_t>(ceil_of(limit_of(spec, 2), y.tile), 8));
    // A patch is a strip of a band. The weights are read once for each, so the more of them the more tiles it takes.
    const int64_t weight_bytes = typical(product.depth) * channels * x.points * y.points * 2;
    const int64_t patch = weight_bytes > 2048 * kib ? 56 : weight_bytes > 384 * kib ? 32 : 16;
    const int64_t columns = ceil_of(across, width), rows = ceil_of(down, height), tiles = int64_t(width) * height;
    const int strip = knob("strip", ceil_of(columns, ceil_of(columns * tiles, patch + patch / 4)), 1, 1 << 20);
    const int64_t bands = ceil_of(rows, std::max<int64_t>(1, (patch + patch / 4) / (strip * tiles)));
    knob("band", ceil_of(rows, bands), 1, 1 << 20);
    knob("prefetch", weight_bytes > 384 * kib, 0, 1);
    const int64_t shares = product.group_channels != 0 ? ceil_of(extent_of(spec, 0), channels) : vectors / tile.vectors;
    const int64_t patches = has_few_rows(spec) ? ceil_of(columns, strip) : bands;
    knob("split_channels", patches < 6 && patches % 2 == 1 && shares >= 2, 0, 1);
}

/// AVX-512 narrows a vector in one instruction, and the others pack several at once. That gains less than a last block
/// of channels that holds only the one vector that is left. Polynomials gain side by side too, unless a schedule says
/// what to do with short tiles, which it may then not have.
bool packs_vectors(const KernelSpec &spec, const ProductSpec &product, const Target &target, const KnobSetter &knob) {
    if (target.vector_bytes == 64) return false;
    const bool pairs_polynomials =
        has_polynomial(spec.formula) && !knob.is_wanted("short_block") && !knob.is_wanted("short_tile");
    return product.algorithm != ProductSpec::Algorithm::direct ||
           ((size_of(spec.formula.type()) < 4 || pairs_polynomials) && extent_of(spec, 0) / product.lanes % 2 == 0);
}

} // namespace

void decide_schedule(const KernelSpec &spec, const Target &target, KnobSetter &knob) {
    if (!spec.product) return decide_map(spec, target, knob);
    const std::optional<StepLists> &lists = spec.product->lists;
    const bool has_short_list = lists && extent_of(spec, 0) / spec.product->lanes % lists->vectors != 0;
    knob("store_vectors", packs_vectors(spec, *spec.product, target, knob) ? 4 : 1, 1, has_short_list ? 1 : 4);
    switch (spec.product->algorithm) {
    case ProductSpec::Algorithm::direct: return decide_direct(spec, *spec.product, target, knob);
    case ProductSpec::Algorithm::depthwise: return decide_depthwise(spec, *spec.product, target, knob);
    case ProductSpec::Algorithm::winograd: return decide_winograd(spec, *spec.product, target, knob);
    }
}

std::set<int> large_operands(const KernelSpec &spec) {
    std::set<int> slots;
    for (const Formula &load : parts_of(spec.formula, Op::load)) {
        if (typical(spec.operands[load->value.integer].size) * size_of(load.type()) >= 192 * kib)
            slots.insert(int(load->value.integer));
    }
    return slots;
}

bool matrix_pays(int64_t pixels, int64_t depth, int64_t taps) {
    // In cycles for a vector of channels. Sums reach the vector registers through memory.
    const int64_t rows = std::min<int64_t>(pixels, matrix_rows), steps = ceil_of(depth, 4);
    return taps * ceil_of(steps, matrix_rows) * (matrix_rows + 2) + 3 * rows < taps * steps * rows / 2;
}

int64_t matrix_steps(int64_t depth) {
    const int64_t steps = std::max<int64_t>(ceil_of(depth, 4), 1);
    return ceil_of(steps, ceil_of(steps, matrix_rows));
}

bool allows_winograd(const Product &product) {
    const auto is_plain = [](const Window &window) {
        return window.taps != 2 && window.taps <= 4 && window.stride == 1 && window.dilation == 1;
    };
    const std::vector<Window> &windows = product.windows;
    return product.input.type() == Type::u8 && windows.size() <= 2 && std::ranges::all_of(windows, is_plain) &&
           std::ranges::count(windows, 1, &Window::taps) < std::ssize(windows) && product.weights.is_constant();
}

bool is_plain_3x3(const Product &product) {
    return allows_winograd(product) && std::ranges::count(product.windows, 3, &Window::taps) == 2;
}

bool winograd_pays(const Target &target, const Product &product, const Shape &output, std::optional<double> share) {
    if (target.has_matrix_unit()) return false;
    int64_t tiles = 1, points = 1;
    double direct = share.value_or(1);
    for (size_t back = 1; back <= product.windows.size(); back++) {
        const WinogradAxis axis(product.windows[product.windows.size() - back].taps);
        const int64_t extent = typical(output[output.size() - back]);
        tiles *= ceil_of(extent, axis.tile);
        points *= axis.points;
        direct *= double(extent * axis.taps);
    }
    const double saving = direct / double(tiles * points); // in multiplies: at most 4
    const int64_t inputs = product.weights.shape()[1].typical(), channels = product.weights.shape()[0].typical();
    const int64_t lanes = target.lanes(), outputs = channels / product.groups;
    const int64_t narrower = std::min(inputs, ceil_of(outputs, lanes) * lanes);
    const bool is_usual = !share && is_plain_3x3(product);
    // At half the rate of a byte multiply, the transforms and eight times the weights must be shared by many more
    // channels and tiles than where the direct sum is in words too. So must a copy.
    if (target.multiply != Multiply::words) return saving >= 3 && tiles >= 28 && narrower >= (is_usual ? 32 : 64);
    // A fit to Zen 3, with a margin for the weights. Transforms and copies go by the channels.
    if (!is_usual) return tiles >= 9 && saving >= 1.6 + 10 / double(inputs) + 10 / double(outputs);
    // Narrow groups are transformed side by side, in full vectors.
    const bool has_depth =
        product.groups > 1 ? inputs * ceil_of(lanes, outputs) >= 8 && channels >= 16 : narrower >= 16;
    return saving >= 2 && tiles >= 9 && has_depth;
}

bool has_few_rows(const KernelSpec &spec) {
    return spec.product.value().pixels[1].window.taps == 1 && extent_of(spec, 2) < 8;
}

} // namespace quench
