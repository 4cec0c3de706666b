#include "schedules/matrix_tiles.h"

#include "graph/error.h"
#include "schedules/target.h"

#include <ranges>

namespace quench {
namespace {

using namespace Halide::Internal; // NOLINT(google-build-using-namespace): this file is all IR
using Halide::Expr;

/// The loops within a tile, by the last name that the schedule gives them.
const std::string channel_loop = "matrix_channel", x_loop = "matrix_x", y_loop = "matrix_y", step_loop = "matrix_step",
                  place_loop = "matrix_place";
constexpr int lanes = 16, group = 4, row_bytes = lanes * group, tile_sums = matrix_rows * lanes;

/// How far along some of those loops an element is.
using Position = std::map<std::string, Expr>;

/// One store with the loops around it. Loops of one iteration are gone.
struct Nest {
    struct Loop {
        std::string name;
        Expr min, extent;
    };
    std::map<std::string, Loop> tiled;
    std::vector<Loop> others;
    std::vector<std::pair<std::string, Expr>> lets;
    const Store *store = nullptr;

    Expr resolved(Expr value) const {
        for (size_t i = lets.size(); i-- > 0;) value = substitute(lets[i].first, lets[i].second, value);
        return substitute_in_all_lets(value);
    }
    Expr extent(const std::string &loop) const { return tiled.contains(loop) ? tiled.at(loop).extent : 1; }
    int fixed_extent(const std::string &loop) const {
        const auto value = as_const_int(simplify(extent(loop)));
        invariant(value.has_value(), "the loop " + loop + " has no fixed extent");
        return int(*value);
    }
    Expr index_at(const Expr &index, const Position &position) const {
        std::map<std::string, Expr> values;
        for (const auto &[role, loop] : tiled)
            values[loop.name] = position.contains(role) ? loop.min + position.at(role) : loop.min;
        return simplify(substitute(values, resolved(index)));
    }
    Expr stride(const Expr &index, const std::string &loop) const {
        return simplify(index_at(index, {{loop, 1}}) - index_at(index, {}));
    }
    /// What the stored value loads, other than itself.
    std::vector<Expr> loads() const {
        struct Finder : IRVisitor {
            std::vector<Expr> found;
            using IRVisitor::visit;
            void visit(const Load *op) override { found.emplace_back(op); }
        } finder;
        resolved(store->value).accept(&finder);
        std::erase_if(finder.found, [&](const Expr &load) { return load.as<Load>()->name == store->name; });
        return finder.found;
    }
};

void collect_nests(const Stmt &statement, Nest nest, std::vector<Nest> &nests) {
    if (const auto *block = statement.as<Block>()) {
        collect_nests(block->first, nest, nests);
        collect_nests(block->rest, nest, nests);
    } else if (const auto *let = statement.as<LetStmt>()) {
        nest.lets.emplace_back(let->name, let->value);
        collect_nests(let->body, nest, nests);
    } else if (const auto *op = statement.as<For>()) {
        const Nest::Loop loop{op->name, nest.resolved(op->min), nest.resolved(op->extent)};
        if (const size_t role = op->name.rfind("matrix_"); role != std::string::npos)
            nest.tiled[op->name.substr(role, op->name.find('.', role) - role)] = loop;
        else
            nest.others.push_back(loop);
        collect_nests(op->body, nest, nests);
    } else if (const auto *stage = statement.as<ProducerConsumer>(); stage && !stage->is_producer) {
        collect_nests(stage->body, nest, nests);
    } else if (!statement.as<Free>()) { // an early release, which no allocation of ours needs
        nest.store = statement.as<Store>();
        nests.push_back(nest);
    }
}

/// A sum that starts from a bias, in tiles that all have one shape.
class TiledSum {
public:
    TiledSum(const Nest &start, const Nest &update, int width, int height) : start_(start), update_(update) {
        const std::vector<Expr> biases = start.loads(), operands = update.loads();
        invariant(biases.size() == 1 && operands.size() == 2, "matrix tiles need a sum of plain products");
        const bool is_swapped = operands[0].type().is_int();
        bias_ = biases[0], factor_ = operands[is_swapped ? 1 : 0], weight_ = operands[is_swapped ? 0 : 1];
        steps_ = update.fixed_extent(step_loop);
        invariant(is_const_one(update.stride(factor_.as<Load>()->index, place_loop)) &&
                      is_const_one(update.stride(update.store->index, channel_loop)),
                  "matrix tiles need their channels to be contiguous");

        // The second tile of pixels may overlap the first, and then stores the same sums again.
        const Expr across = update.extent(x_loop), rows = width > matrix_rows ? simplify((across + 1) / 2) : across;
        corners_.emplace_back();
        if (width > matrix_rows) corners_.push_back({{x_loop, across - rows}});
        if (height > 1) corners_.push_back({{y_loop, update.extent(y_loop) - 1}});

        rows_ = rows;
        opaque_zero_ = Halide::reinterpret<int64_t>(pointer_to(bias_.as<Load>()->name)) >> 63;
    }

    /// Two vectors of channels at a time: with two tiles of pixels, the sums and operands fill all eight registers.
    Stmt statement() const {
        const int channels = update_.fixed_extent(channel_loop);
        std::vector<Stmt> blocks;
        for (int first = 0; first < channels; first += 2 * lanes)
            blocks.push_back(block(first, std::min(first + 2 * lanes, channels)));
        if (is_const(rows_)) return Block::make(blocks);
        // All shapes must be computed before any tile is used. LLVM does that only by lifting them out of a loop.
        return serial_loop({unique_name("once"), 0, 1 - Halide::cast<int32_t>(opaque_zero_)}, Block::make(blocks));
    }

private:
    static Expr pointer_to(const std::string &buffer) { return Variable::make(Halide::Handle(), buffer); }
    static Stmt serial_loop(const Nest::Loop &loop, const Stmt &body) {
        return For::make(loop.name, loop.min, loop.extent, ForType::Serial, Halide::Partition::Never,
                         Halide::DeviceAPI::None, body);
    }
    static Expr wide(const Expr &value) { return Halide::cast<int64_t>(value); }

    /// An extent of a tile. LLVM takes shapes for equal if they are all constant, or else in the same registers, but it
    /// would put a constant or a cast in a new one for each use.
    Expr narrow(const Expr &value) const {
        const Expr extent = Halide::cast<int16_t>(value);
        return is_const(rows_) ? extent : extent + Halide::cast<int16_t>(opaque_zero_);
    }

    Expr load_tile(Halide::Type type, const Expr &rows, int bytes, const Nest &nest, const Expr &element,
                   const Position &at, const Expr &stride) const {
        const Load *load = element.as<Load>();
        const Expr offset = wide(nest.index_at(load->index, at)) * load->type.bytes();
        return Call::make(type.with_lanes(4 * tile_sums), "tile_load",
                          {narrow(rows), narrow(bytes), pointer_to(load->name), offset, wide(stride)}, Call::Intrinsic);
    }

    Stmt block(int first, int end) const {
        const Halide::Type type = Halide::Int(32, tile_sums);
        const Expr all = Ramp::make(0, 1, tile_sums), rows = narrow(rows_);
        const Store &store = *update_.store;
        std::vector<std::string> registers;
        std::vector<Stmt> starts, products, stores;
        for (int corner = 0; corner < int(corners_.size()); corner++) {
            for (int channel = first; channel < end; channel += lanes) {
                Position at = corners_[corner];
                at[channel_loop] = channel;
                const std::string &name = registers.emplace_back(unique_name("tile"));
                const Expr sums = Load::make(type, name, all, {}, {}, const_true(tile_sums), {});
                const auto set = [&](const Expr &value) {
                    return Store::make(name, value, all, {}, const_true(tile_sums), {});
                };

                // Every row starts as the bias. LLVM would merge equal loads, and copy the tile through memory.
                const Expr zero = opaque_zero_ * corner;
                starts.push_back(set(Reinterpret::make(type, load_tile(Halide::Int(8), rows_, row_bytes, start_, bias_,
                                                                       {{channel_loop, channel}}, zero))));

                const Expr factors = load_tile(factor_.type(), rows_, steps_ * group, update_, factor_, at,
                                               update_.stride(factor_.as<Load>()->index, x_loop));
                const Expr weights = load_tile(weight_.type(), steps_, row_bytes, update_, weight_, at, row_bytes);
                products.push_back(set(Call::make(
                    type, "tile_matmul", {rows, narrow(row_bytes), narrow(steps_ * group), sums, factors, weights},
                    Call::Intrinsic)));

                stores.push_back(Evaluate::make(Call::make(Halide::Int(32), "tile_store",
                                                           {rows, narrow(row_bytes), pointer_to(store.name),
                                                            wide(update_.index_at(store.index, at)) * 4,
                                                            wide(update_.stride(store.index, x_loop)) * 4, sums},
                                                           Call::Intrinsic)));
            }
        }
        Stmt body = Block::make(products);
        for (const Nest::Loop &loop : std::views::reverse(update_.others)) body = serial_loop(loop, body);
        body = Block::make({Block::make(starts), body, Block::make(stores)});
        for (const std::string &name : registers)
            body = Allocate::make(name, type, Halide::MemoryType::AMXTile, {1}, const_true(), body);
        return body;
    }

    const Nest &start_, &update_;
    Expr bias_, factor_, weight_, rows_;
    Expr opaque_zero_; ///< the top bit of an address
    int steps_ = 0;
    std::vector<Position> corners_; ///< of the tiles of pixels
};

class TileExtractor : public IRMutator {
public:
    TileExtractor(int width, int height) : width_(width), height_(height) {}

private:
    using IRMutator::visit;

    Stmt visit(const Block *op) override {
        std::vector<Nest> nests;
        collect_nests(op, {}, nests);
        const auto is_tiled = [](const Nest &nest) { return nest.store && nest.tiled.contains(channel_loop); };
        if (nests.size() != 2 || !std::ranges::all_of(nests, is_tiled)) return IRMutator::visit(op);
        return TiledSum(nests[0], nests[1], width_, height_).statement();
    }

    Stmt visit(const For *op) override {
        invariant(op->name.find(channel_loop) == std::string::npos, "matrix tiles need loops around a single store");
        return IRMutator::visit(op);
    }

    int width_, height_;
};

} // namespace

void schedule_matrix_tiles(Halide::Func sums, const std::vector<Halide::Var> &pixels, int steps) {
    const Halide::Var channel = sums.args()[0], tiled_channel(channel_loop);
    const Halide::RVar step(step_loop), place(place_loop);
    const std::vector<Halide::RVar> taps = sums.rvars(0);
    sums.align_bounds(channel, lanes).never_partition_all().rename(channel, tiled_channel);
    Halide::Stage update = sums.update();
    update.never_partition_all().rename(channel, tiled_channel).rename(taps[0], place);
    update.split(taps[1], taps[1], step, steps);
    for (size_t i = 0; i < pixels.size(); i++) update.rename(pixels[i], Halide::Var(i == 0 ? x_loop : y_loop));
}

std::unique_ptr<IRMutator> matrix_tile_extractor(int width, int height) {
    return std::make_unique<TileExtractor>(width, height);
}

} // namespace quench
