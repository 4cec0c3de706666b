// Fourier transforms, as matrix products. For the short frames of audio models these run at the speed of any other.
#include "importer/operators/contraction.h"
#include "importer/operators/operands.h"

#include <numbers>

namespace quench {
namespace {

/// The matrix grows with the square of this: here it takes 67 MB for a real signal.
constexpr int64_t longest_frame = 4096;

/// Takes `length` samples of 1 or 2 `parts`, real and imaginary, to `bins` complex values.
Tensor fourier_matrix(Graph &graph, Type type, const Dim &length, const Dim &parts, const Dim &bins) {
    const auto real = [](const Dim &value) { return cast(Type::f64, value); };
    const Tensor matrix = graph.map({length, parts, bins, 2}, [&](const std::vector<Dim> &at) {
        const Formula angle = real(mod(at[0] * at[2], length)) * (2 * std::numbers::pi) / real(length);
        const Formula cosine = apply(Op::cos, {angle}), sine = apply(Op::sin, {angle});
        return cast(type, select(equal(at[1], at[3]), cosine, sine * real(at[1] - at[3])));
    });
    return reshape(graph, matrix, {length * parts, bins * 2});
}

void lower_stft(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor signal = working_input(node, 0);
    require_rank(signal, 3, "the signal");
    const Dim batch = signal.shape()[0], samples = signal.shape()[1], parts = signal.shape()[2];
    const bool is_one_sided = node.integer("onesided", 1) != 0;
    if (parts != 1 && parts != 2) refuse("the signal's last extent is {}, expected 1 or 2", parts.text());
    if (parts == 2 && is_one_sided) refuse("the signal is complex, expected a real one or onesided = 0");

    Tensor window = node.optional_input(2) ? working_input(node, 2) : Tensor();
    if (window) require_rank(window, 1, "the window");
    const Dim step = dim_input(node, 1, "frame_step");
    const Dim length = node.optional_input(3) ? dim_input(node, 3, "frame_length")
                       : window               ? window.shape()[0]
                                              : samples;
    graph.require_at_most(1, step, fmt::format("frame_step is {}, expected at least 1", step.text()));
    const std::string bad_length = fmt::format("a frame has {} samples, expected 1 to {} and at most the signal's {}",
                                               length.text(), longest_frame, samples.text());
    graph.require_at_most(1, length, bad_length);
    graph.require_at_most(length, min(samples, longest_frame), bad_length);
    if (window) window = shaped(graph, window, {length}, "the window");

    const Dim count = floor_div(samples - length, step) + 1, bins = is_one_sided ? floor_div(length, 2) + 1 : length;
    const Tensor frames = graph.map({batch, count, length, parts}, [&](const std::vector<Dim> &at) {
        const Formula sample = signal(std::vector{at[0], at[1] * step + at[2], at[3]});
        return window ? sample * window(std::vector{at[2]}) : sample;
    });
    const Tensor spectra = matmul(graph, reshape(graph, frames, {batch, count, length * parts}),
                                  fourier_matrix(graph, signal.type(), length, parts, bins));
    node.set_output(0, converted(graph, reshape(graph, spectra, {batch, count, bins, 2}), node.input(0).type()));
}

const OperatorFamily family("Spectra", {{"STFT", lower_stft,
                                         "Frames of up to 4096 samples. A matrix product, so time and size grow with "
                                         "the square of that"}});

} // namespace
} // namespace quench
