// Looking up the lowerings that the files in operators/ have registered.
#pragma once
#include "importer/lowering.h"

namespace quench {

/// Null if there is none.
const Operator *find_operator(std::string_view domain, std::string_view name);

/// By the title of their family.
const std::map<std::string_view, std::vector<Operator>> &operator_families();

} // namespace quench
