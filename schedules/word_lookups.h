// A lowering pass for maps that only look bytes up in a table.
#pragma once
#include <Halide.h>

#include <memory>

namespace quench {

/// Looks up four bytes with one load of their indices and one store of their results, as loads and stores are what
/// limits it. The results are joined from four copies of the table, each shifted to its place in the word.
std::unique_ptr<Halide::Internal::IRMutator> word_lookups();

} // namespace quench
