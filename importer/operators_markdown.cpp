#include "importer/importer.h"
#include "importer/registry.h"
#include "importer/schemas.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace quench {

std::string operators_markdown() {
    std::string text = fmt::format(R"(# Operators

Quench reads opsets up to {}. Tensors hold bool, integers of 8 to 64 bits, float16, float32 or float64; for 4-bit and
2-bit integers see [models.md](models.md). `quench check MODEL` lists every node of a model that cannot be compiled.

This page is generated from the operator registry: run the tests with `QUENCH_UPDATE_DOCS=1` to rewrite it.
)",
                                   newest_opset());
    for (auto [title, operators] : operator_families()) {
        std::ranges::sort(operators, {}, [](const Operator &op) { return std::pair(op.name, op.domain); });
        text += fmt::format("\n## {}\n\n| Operator | Notes |\n|---|---|\n", title);
        for (const Operator &op : operators) {
            text += fmt::format("| {}{} | {} |\n", op.name, op.domain.empty() ? "" : fmt::format(" ({})", op.domain),
                                op.notes);
        }
    }
    std::vector<std::string> expanded = operators_with_function_bodies();
    std::erase_if(expanded, [](const std::string &name) { return find_operator("", name) != nullptr; });
    return text + fmt::format(R"(
## Expanded from their definitions

ONNX defines these as functions of other operators. A node compiles if the operators that it expands to do.

{}.
)",
                              fmt::join(expanded, ", "));
}

} // namespace quench
