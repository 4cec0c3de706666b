// Keeps the constants that are computed at compile time in step with those that the model stores. A few bytes of ONNX
// can describe gigabytes of zeros, or years of sums; such tensors are left to the run.
#pragma once
#include "graph/graph.h"

#include <unordered_set>

namespace quench {

class ConstantBudget {
public:
    /// Call it on each result of a node, before anything reads that.
    void review(Tensor result);

private:
    std::unordered_set<const Node *> reviewed_;
    double stored_elements_ = 0;
};

} // namespace quench
