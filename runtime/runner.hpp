// What the C++ classes of all generated libraries share. Each generated C++ header holds a copy.
#ifndef QUENCH_RUNNER_HPP
#define QUENCH_RUNNER_HPP
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <span>

// Owns a workspace, which grows as needed, and a pool. It serves one run at a time.
class quench_runner {
public:
    // Runs on one thread if the others cannot be started.
    quench_runner(const quench_model &model, int32_t threads)
        : model_(&model), pool_(threads > 1 ? model.pool_create(threads) : nullptr, model.pool_destroy) {}
    // Borrows a parallel-for, which must outlive the runner.
    quench_runner(const quench_model &model, quench_parallel_for &parallel)
        : model_(&model), pool_(&parallel, [](quench_parallel_for *) {}) {}

    int32_t threads() const { return pool_ ? pool_->threads : 1; }

protected:
    // "Bad dimension" unless each input has exactly its tensor's size and each output at least that. "Workspace too
    // small" if there is no memory for one.
    template <size_t input_count, size_t output_count>
    quench_status run_spans(const int64_t *dims, const std::array<std::span<const std::byte>, input_count> &inputs,
                            const std::array<std::span<std::byte>, output_count> &outputs, quench_shape *shapes) {
        std::array<quench_shape, input_count> input_shapes;
        std::array<quench_shape, output_count> output_bounds;
        quench_status status = model_->input_shapes(dims, input_shapes.data());
        if (status == QUENCH_OK) status = model_->output_bounds(dims, output_bounds.data());
        if (status != QUENCH_OK) return status;

        std::array<const void *, input_count> input_data{};
        std::array<void *, output_count> output_data{};
        for (size_t i = 0; i != input_count; i++) {
            if (inputs[i].size() != bytes_of(model_->inputs[i], input_shapes[i])) return QUENCH_BAD_DIMENSION;
            input_data[i] = inputs[i].data();
        }
        for (size_t i = 0; i != output_count; i++) {
            if (outputs[i].size() < bytes_of(model_->outputs[i], output_bounds[i])) return QUENCH_BAD_DIMENSION;
            output_data[i] = outputs[i].data();
        }

        const size_t needed = model_->workspace_size(dims, threads());
        if (!workspace_ || needed > workspace_size_) {
            workspace_.reset();
            workspace_.reset(new (std::nothrow) std::byte[needed]);
            if (!workspace_) return QUENCH_WORKSPACE_TOO_SMALL;
            workspace_size_ = needed;
        }
        return model_->run(dims, input_data.data(), output_data.data(), shapes, workspace_.get(), workspace_size_,
                           pool_.get(), nullptr);
    }

private:
    static size_t bytes_of(const quench_tensor_info &tensor, const quench_shape &shape) {
        constexpr size_t element_bytes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8}; // by quench_type
        size_t bytes = element_bytes[tensor.type];
        for (int32_t axis = 0; axis < tensor.rank; axis++) bytes *= static_cast<size_t>(shape.extents[axis]);
        return bytes;
    }

    const quench_model *model_;
    std::unique_ptr<quench_parallel_for, void (*)(quench_parallel_for *)> pool_;
    std::unique_ptr<std::byte[]> workspace_;
    size_t workspace_size_ = 0;
};

#endif
