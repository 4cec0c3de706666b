// Turns maps and products, once their tensors have places, into kernels and calls.
#pragma once
#include "compiler/kernels/product_plan.h"

namespace quench {

class KernelList {
public:
    /// `storage_of` may itself add the calls that compute a tensor.
    KernelList(Program &program, const Target &target, const ScheduleOptions &options,
               std::function<Storage(Tensor)> storage_of)
        : program_(program), target_(target), options_(options), storage_of_(std::move(storage_of)) {}

    void add_map(const Node &node, const Storage &output);

    /// `node` is `layer` or another form of it. `knob` holds what planning has decided.
    void add_product(const Node &node, const ProductPlan &plan, const Storage &input, const Storage &output,
                     const Node &layer, KnobSetter &knob);

private:
    /// A kernel under construction.
    struct Draft {
        KernelSpec spec;
        Call call;
        std::map<const Node *, int> slots;
    };

    static int add_operand(Draft &draft, Tensor tensor, const Storage &storage);
    /// Gives each load an operand and an address.
    Formula flatten(Draft &draft, const Formula &formula);
    Formula formula_of(Draft &draft, const Map &map);
    void finish(Draft draft, const Node &node, const Storage &output, const std::string &signature, KnobSetter &knob);

    Program &program_;
    const Target &target_;
    const ScheduleOptions &options_;
    std::function<Storage(Tensor)> storage_of_;
    std::map<std::string, int> by_identity_;
};

} // namespace quench
