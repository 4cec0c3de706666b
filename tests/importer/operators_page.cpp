#include "tests/importer/imports.h"

#include <fstream>
#include <sstream>

TEST_CASE("docs/operators.md is current") {
    const std::filesystem::path page = std::filesystem::path(QUENCH_DOCS) / "operators.md";
    if (std::getenv("QUENCH_UPDATE_DOCS")) std::ofstream(page) << quench::operators_markdown();
    std::ostringstream text;
    text << std::ifstream(page).rdbuf();
    const bool is_current = text.str() == quench::operators_markdown();
    CHECK_MESSAGE(is_current, "run this test with QUENCH_UPDATE_DOCS=1 to rewrite the page");
}
