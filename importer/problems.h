// The list of all that is wrong with a model.
#pragma once
#include "graph/error.h"

#include <set>
#include <vector>

namespace quench {

class Problems {
public:
    /// `subject` is what the problem lies in, such as "node 'conv_3' (Conv)". Repeats are dropped.
    void add(const std::string &subject, const Refusal &refusal);
    /// Throws NeedsBinding if binding inputs would lift every problem, else a Refusal if there is any.
    void refuse_if_any() const;

private:
    std::vector<std::string> lines_;
    std::set<std::string> distinct_lines_, inputs_to_bind_;
    bool only_bindings_ = true;
};

} // namespace quench
