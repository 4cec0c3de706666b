// Where a tensor's elements lie.
#pragma once
#include "compiler/program.h"

namespace quench {

struct Storage {
    Location location;
    std::vector<Dim> strides; ///< in elements, for each axis; never negative

    /// Whether reading `overread_bytes` past the end is safe.
    bool is_roomy() const {
        return location.space == Location::Space::workspace || location.space == Location::Space::constant;
    }
    bool is_dense(const Shape &shape) const;
    /// The same, starting `elements` later.
    Storage shifted(const Dim &elements, Type type) const;
    /// The elements from the first to the last that may be read.
    Dim readable(const Shape &shape, Type type) const;
    Dim address(const std::vector<Dim> &indices) const;
};

/// Whether both put every element of `shape` in the same place.
bool same_place(const Storage &a, const Storage &b, const Shape &shape);

/// The tensor of which a node only loads elements, at indices that depend on no data. Null if there is none.
Node *moved_by(const Node &node);
/// Where the elements of such a move lie within its source, if strides can express that.
std::optional<Storage> view_of(const Map &move, const Storage &source);

/// Dense strides: row-major, but with the axis `innermost` moved to the end. -1 leaves the last axis there.
std::vector<Dim> dense_strides(const Shape &shape, int innermost = -1);

} // namespace quench
