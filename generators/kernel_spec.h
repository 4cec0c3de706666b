// What one kernel computes, over flat buffers. It names no tensor and no constant of the model, so equal layers share
// one spec.
#pragma once
#include "graph/graph.h"

#include <algorithm>
#include <numeric>

namespace quench {

/// One loop over the output.
struct Axis {
    Dim index; ///< 0 if the extent is 1
    Dim extent, stride;
};

struct Operand {
    Type type;
    Dim size; ///< the elements that may be read
};

/// How a product reads its input along one axis of the output.
struct PixelAxis {
    Dim input_extent, input_stride;
    Window window;
    bool is_padded = false; ///< some tap falls outside the input
    Dim weights_stride = 0; ///< of a batch of matrices
};

/// Steps of a direct sum that may each start at any input. Each block of `vectors` vectors has a list of them for each
/// tap: first chains, which are two steps whose products are added in 16 bits, and then single steps.
struct StepLists {
    int vectors = 1;
    int64_t steps = 0; ///< that there is room for
    bool has_chains = false, has_singles = false;
    bool are_ragged = false; ///< not all of that room is taken by steps of one kind

    /// Each list has a record: the first input of each step, and then how many chains and singles it has.
    int64_t record_length() const { return steps + 2; }
};

/// The adjacent factors that one lane of a multiply-add instruction takes.
inline int group_of(Type factor_type) { return is_float(factor_type) ? 1 : 4 / size_of(factor_type); }

/// Weights are packed for one multiply-add instruction: `lanes` output channels, each with `group` adjacent weights.
/// The arrays below are written outermost axis first, and padded with zeros.
struct ProductSpec {
    enum class Algorithm : uint8_t {
        /// Weights: [batch, channel / lanes, taps of each axis, depth / group, lanes, group].
        direct,
        /// A group is adjacent rows of one channel, and serves `rows` rows of the output.
        /// Weights: [channel / lanes, rows, row steps, taps across, lanes, group].
        depthwise,
        /// In int16: see winograd.h. Weights: [points down, points across, channel / lanes, depth / group, lanes,
        /// group].
        winograd,
    };
    /// The kernel's first operands. The bias has one element for each channel of the output.
    enum Slot : uint8_t { input, weights, bias };

    Algorithm algorithm = Algorithm::direct;
    Type factor_type = Type::u8; ///< what the input is multiplied as; int8 is the input less 128
    int lanes = 1, group = 1;
    Dim depth;                     ///< input channels read for each tap; a multiple of `group` but for depthwise
    std::vector<PixelAxis> pixels; ///< one for each axis after the first, which is the channels
    Formula padding;
    /// The last channels only fill a vector. If the output has no room for them, this many are not stored.
    int unstored_channels = 0;

    /// With groups: the first input channel read, as a function of the channel index. It is the same throughout each
    /// block of `group_channels` output channels.
    Dim first_channel = 0;
    int64_t group_channels = 0;

    /// If not 0, the input has this few channels and dense rows, and the taps along a row are part of `depth`.
    int64_t row_pitch = 0;

    /// If not 0, the weights are not packed: they are a matrix of floats, with this far from one input's to the next.
    /// Only then may the channels end within a vector.
    Dim weights_pitch = 0;

    /// Of direct: no two adjacent products, nor the four of a chain, can pass the range of int16.
    bool has_safe_pairs = false;
    /// If it takes lists to make it so, the weights have their steps in place of depth / group, and the bias is
    /// followed by their records: [block, taps of each axis, record].
    std::optional<StepLists> lists;
    /// Of direct: the groups of weights that a channel has for each tap.
    Dim steps() const { return lists ? Dim(lists->steps) : floor_div(depth, group); }

    int rows = 1;
    /// Of depthwise: how many groups of input rows cover the taps of `rows` output rows.
    int64_t row_steps() const {
        return ((rows - 1) * pixels[1].window.stride + pixels[1].window.taps + group - 1) / group;
    }

    /// Of depthwise: the input rows from one group of an output row to its next.
    int64_t group_height() const { return group * pixels[1].window.dilation; }
    /// Of depthwise: the distance between the input rows at which groups start.
    int64_t row_unit() const { return std::gcd(rows * pixels[1].window.stride, group_height()); }

    /// Of direct: the runs of `depth` weights that each channel has.
    int64_t taps() const {
        int64_t count = 1;
        for (size_t i = row_pitch == 0 ? 0 : 1; i < pixels.size(); i++) count *= pixels[i].window.taps;
        return count;
    }

    bool is_padded() const { return std::ranges::any_of(pixels, &PixelAxis::is_padded); }
    /// Whether the input must be padded or converted before it is multiplied.
    bool is_staged() const { return is_padded() || factor_type == Type::s8 || factor_type == Type::s16; }
};

/// A kernel's buffers are its operands and then its output. Its scalars are its symbols and then its parameters,
/// each as 32 bits.
struct KernelSpec {
    std::vector<Operand> operands;
    std::vector<Dim> symbols;
    std::vector<Type> parameters;
    std::vector<Axis> axes; ///< innermost first; at least one
    Formula formula;
    std::optional<ProductSpec> product;
    bool is_finite = false; ///< the result is an integer, and no float on the way to it can be NaN or infinite

    Dim stored_extent(size_t axis) const {
        return axes[axis].extent - (axis == 0 && product ? product->unstored_channels : 0);
    }
};

/// Everything in the spec.
std::string text_of(const KernelSpec &spec);

/// How far `address` typically moves with a step of `index`, away from any clamped edges.
int64_t typical_stride(const Dim &address, const Dim &index);
/// The largest such step of any load in `formula`. One that depends on data counts as large.
int64_t widest_stride(const Formula &formula, const Dim &index);

/// Whether data decides where a load goes with each step of `index`.
bool is_gather(const Formula &load, const Dim &index);

/// Whether the last operation of a formula is a cast from one float type to another.
inline bool converts_floats(const Formula &formula) {
    return formula->op == Op::cast && is_float(formula.type()) && is_float(formula->operands[0].type());
}

/// Whether a part of a map's formula is a stage that reads along the second axis what is written along the first.
bool is_transposing_stage(const KernelSpec &spec, const Formula &part);

} // namespace quench
