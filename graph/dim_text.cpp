// Dims as text, and back.
#include "graph/dim.h"
#include "graph/error.h"

#include <charconv>

namespace quench {
namespace {

class Parser {
public:
    Parser(std::string_view text, const std::map<std::string, Dim> &variables) : rest_(text), variables_(variables) {}

    Dim sum() {
        Dim total = product();
        while (skip(" + ")) total = total + product();
        return total;
    }
    bool finished() const { return rest_.empty(); }

private:
    bool skip(std::string_view token) {
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    Dim product() {
        Dim total = factor();
        while (skip("*")) total = total * factor();
        return total;
    }

    Dim factor() {
        const std::string word(rest_.substr(0, rest_.find_first_of(" *(),")));
        rest_.remove_prefix(word.size());
        if (skip("(")) {
            const Dim a = sum();
            invariant(skip(", "), "a dimension's text lacks a comma");
            const Dim b = sum();
            invariant(skip(")"), "a dimension's text lacks a bracket");
            return word == "div" ? floor_div(a, b) : word == "min" ? min(a, b) : max(a, b);
        }
        if (const auto variable = variables_.find(word); variable != variables_.end()) return variable->second;
        int64_t value = 0;
        const bool is_number = std::from_chars(word.data(), word.data() + word.size(), value).ec == std::errc();
        invariant(is_number, "a dimension's text has an unknown name");
        return value;
    }

    std::string_view rest_;
    const std::map<std::string, Dim> &variables_;
};

} // namespace

std::string Dim::text() const {
    std::string text;
    for (const Term &term : terms_) {
        std::string product = term.coefficient != 1 || term.factors.empty() ? std::to_string(term.coefficient) : "";
        for (const auto &factor : term.factors) product += (product.empty() ? "" : "*") + factor->text;
        text += (text.empty() ? "" : " + ") + product;
    }
    return text.empty() ? "0" : text;
}

Dim Dim::parse(const std::string &text, const std::map<std::string, Dim> &variables) {
    Parser parser(text, variables);
    Dim dim = parser.sum();
    invariant(parser.finished(), "a dimension's text goes on after its end");
    return dim;
}

std::string text_of(const Shape &shape) {
    std::vector<std::string> extents;
    extents.reserve(shape.size());
    for (const Dim &extent : shape) extents.push_back(extent.text());
    return fmt::format("[{}]", fmt::join(extents, ", "));
}

} // namespace quench
