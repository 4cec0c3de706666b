// Users' text as C: literals that stay text, and identifiers that cannot clash.
#pragma once
#include <set>
#include <string>
#include <string_view>

namespace quench {

/// A quoted string literal of exactly these bytes. It is also safe inside a comment.
std::string c_string(std::string_view text);
/// A literal of exactly this value; 0 if it is not finite.
std::string c_float(float value);
std::string c_integer(int64_t value);

/// The ASCII letters and digits of `text`, with one underscore for each run of anything else between them. It is cut
/// to a readable length, and may be empty or start with a digit.
std::string identifier_characters(std::string_view text);
std::string upper_case(std::string text);

/// Names the fields of one struct: lower case, distinct, and neither a keyword nor a common macro in C or C++.
class FieldNames {
public:
    /// `kind`, such as "input", goes before names that cannot stand alone.
    explicit FieldNames(std::string kind) : kind_(std::move(kind)) {}
    std::string add(std::string_view text);

private:
    std::string kind_;
    std::set<std::string> taken_;
};

} // namespace quench
