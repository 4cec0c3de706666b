// The headers of a generated library.
#pragma once
#include "compiler/emit/tables.h"

#include <fmt/format.h>

namespace quench {

/// NAME.h
std::string c_header(const Interface &interface, const std::optional<WorkspaceBound> &workspace_bound);
/// NAME.hpp
std::string cpp_header(const Interface &interface);

/// The typed functions whose parameters depend on the model, without a body or a semicolon.
struct Prototypes {
    std::string workspace_size, output_bounds, run;
};
Prototypes prototypes_of(const Interface &interface);

/// `pattern` for each item's {field} and {index}.
std::string for_each_field(const auto &items, std::string_view pattern, std::string_view separator) {
    std::vector<std::string> texts;
    texts.reserve(items.size());
    for (const auto &item : items) {
        texts.push_back(
            fmt::format(fmt::runtime(pattern), fmt::arg("field", item.field), fmt::arg("index", texts.size())));
    }
    return fmt::to_string(fmt::join(texts, separator));
}

} // namespace quench
