// The C source that joins a library's tables to the runtime and defines what its header declares.
#pragma once
#include "compiler/emit/tables.h"

namespace quench {

/// `header` is the text of NAME.h, `variants` are in order of preference, and `constants` is the symbol of the pool.
std::string driver_source(const Interface &interface, const std::string &header,
                          const std::vector<VariantTables> &variants, const std::string &constants);

} // namespace quench
