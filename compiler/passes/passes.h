// The passes over a graph. None changes a value, but for the last bits of a float sum or a transcendental function.
#pragma once
#include "graph/graph.h"
#include "schedules/choice.h"
#include "schedules/target.h"

namespace quench {

/// Drops the taps of a convolution that only ever see padding, as those of a wide dilation over a small image do.
void trim_windows(Graph &graph);

/// Moves reindexing and sign flips into their readers, where most cancel, and bypasses what are then plain copies.
void inline_moves(Graph &graph);

/// Joins chains of element-wise maps into one map each.
void fuse_elementwise(Graph &graph);

/// Makes the element-wise map after a product its epilogue. Run fuse_elementwise first, to have whole chains.
void fuse_epilogues(Graph &graph);

/// Inlines whatever else costs no repeated work, such as the reductions of a softmax, which then runs row by row.
/// Run fuse_epilogues first, or this takes epilogues away from their products.
void fuse_rows(Graph &graph);

/// Replaces a long function from one byte to another, such as a quantized GELU, with a table of its 256 results.
void look_up_bytes(Graph &graph);

/// Where a function of one byte is quantized, multiplies by the scale's inverse if that gives all 256 results. Run both
/// before skip_byte_round_trips, which hides the bytes.
void avoid_divisions(Graph &graph);

/// Where one formula rounds to a byte and widens it again, keeps the value wide. Where it flips the sign of a stored
/// byte only to widen it, widens it as it is.
void skip_byte_round_trips(Graph &graph);

/// Computes a float depthwise or 1x1 product from an input to an output plane by plane, which spares two changes of
/// layout. Run it after the fusing passes, which would undo its flat view of the input.
void keep_planes(Graph &graph);

/// Computes attention over long sequences one head at a time, so that only one head's scores exist. No pass above may
/// follow this one or the next, as it would reach into the loops.
void split_heads(Graph &graph, int64_t cache_bytes);

/// Computes runs of layers a few images at a time, where their tensors outweigh their weights.
void split_batch(Graph &graph, int64_t cache_bytes);

/// Computes chains of large layers a few rows at a time, so that what lies between them stays in cache and out of the
/// workspace. Run it last: the others would undo its slices.
void run_depth_first(Graph &graph, const Target &target, int64_t cache_bytes);

/// Sees the graph after each pass.
using PassObserver = std::function<void(std::string_view pass, const Graph &)>;

/// Without `fuse`, only the moves are inlined.
void run_passes(Graph &graph, const Target &target, const ScheduleOptions &options, const PassObserver &observe = {});

} // namespace quench
