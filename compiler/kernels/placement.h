// Where tensors go, so that few need a copy: an output is computed in the caller's buffer, a part of a concatenation
// inside the whole, and the source of a reshape where the reshape is needed.
#pragma once
#include "compiler/kernels/storage.h"

#include <set>

namespace quench {

class Placement {
public:
    /// Buffers of the workspace are added to `program`.
    Placement(const Graph &graph, Program &program);

    Storage output(int index) const;
    Storage allocate(Type type, const Shape &shape, int innermost = -1);

    /// Where a tensor is needed in the end, if anywhere. `innermost` is the axis that it would like inside, or -1.
    std::optional<Storage> destination_of(Node *node, int innermost);
    /// That, or else a new buffer in the layout that its readers want.
    Storage place(Node *node, int innermost);
    /// The same for a Concat or a Gathered, whose parts all ask. The first one decides.
    Storage place_whole(Node *whole, int innermost);

    /// Whether the destination is inside a whole.
    bool is_part(Node *node) const { return parts_.contains(node) && !output_index_.contains(node); }
    bool is_in_loop(Node *node) const { return in_loops_.contains(node); }
    const std::vector<Node *> &gathered_from(Node *loop) { return gathered_[loop]; }

private:
    struct Part {
        Node *whole;
        int axis;
        Dim start;
    };

    void note_wishes_of(Node &node);
    bool is_known_early(const Shape &shape) const;
    bool nest(Node *inner, Node *outer);
    std::optional<Storage> destination_behind_move(Node *node, int innermost);

    const Graph &graph_;
    Program &program_;
    std::map<Node *, int> output_index_, wanted_innermost_, nesting_;
    std::map<Node *, Part> parts_;
    std::map<Node *, Node *> whole_moves_; ///< by the tensor whose every element they take
    std::map<Node *, Storage> wholes_;
    std::vector<Dim> found_extents_;
    std::set<Node *> in_loops_;
    std::map<Node *, std::vector<Node *>> gathered_; ///< by loop
};

} // namespace quench
