#include "compiler/emit/c_text.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

namespace quench {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

bool is_reserved(const std::string &name) {
    constexpr std::string_view words =
        // Keywords.
        " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class"
        " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
        " contract_assert decltype default delete do double dynamic_cast else enum explicit export extern false float"
        " for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq"
        " private protected public register reinterpret_cast requires restrict return short signed sizeof static"
        " static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename"
        " typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq"
        // Macros of compilers, libc and Qt.
        " complex emit errno h_errno imaginary linux math_errhandling noreturn signals slots stderr stdin stdout unix"
        // Types of other fields.
        " int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t quench_shape ";
    return words.find(" " + name + " ") != std::string_view::npos;
}

} // namespace

std::string c_string(std::string_view text) {
    std::string literal = "\"";
    for (const char c : text) {
        // '?' could start a trigraph, and '*' could start or end a comment.
        const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?' && c != '*';
        literal += plain ? std::string(1, c) : fmt::format("\\{:03o}", uint8_t(c));
    }
    return literal + '"';
}

std::string c_float(float value) { return fmt::format("{:.8e}f", std::isfinite(value) ? value : 0); }

std::string c_integer(int64_t value) {
    return value == std::numeric_limits<int64_t>::min() ? "INT64_MIN" : std::to_string(value);
}

std::string identifier_characters(std::string_view text) {
    constexpr size_t longest = 80;
    std::string name;
    for (const char c : text) {
        if (name.size() == longest) break;
        if (is_digit(c) || is_lower(c) || is_upper(c)) {
            name += c;
        } else if (!name.empty() && name.back() != '_') {
            name += '_';
        }
    }
    if (name.ends_with('_')) name.pop_back();
    return name;
}

std::string upper_case(std::string text) {
    for (char &c : text) c = is_lower(c) ? char(c - 'a' + 'A') : c;
    return text;
}

std::string FieldNames::add(std::string_view text) {
    std::string stem = identifier_characters(text);
    for (char &c : stem) c = is_upper(c) ? char(c - 'A' + 'a') : c;
    if (stem.empty()) stem = kind_;
    if (is_digit(stem[0]) || is_reserved(stem)) stem = kind_ + "_" + stem;
    std::string name = stem;
    for (int copy = 2; !taken_.insert(name).second; copy++) name = fmt::format("{}_{}", stem, copy);
    return name;
}

} // namespace quench
