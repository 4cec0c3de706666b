#include "apps/quench/option_values.h"

#include "apps/host/tensor_file.h"

#include <algorithm>
#include <charconv>

namespace quench {
namespace {

/// The text of an option of the form NAME=VALUE, read from left to right.
class Assignment {
public:
    /// Names in models may hold '=', and so may paths, but numbers do not: `equals` says where to split.
    Assignment(std::string_view option, const std::string &text, size_t equals, std::string_view example)
        : option_(option), text_(text), example_(example), rest_(text) {
        expect(equals != std::string::npos && equals > 0);
        name_ = text.substr(0, equals);
        rest_.remove_prefix(equals + 1);
    }

    std::string_view rest() const { return rest_; }

    bool skip(std::string_view separator) {
        const bool found = rest_.starts_with(separator);
        if (found) rest_.remove_prefix(separator.size());
        return found;
    }

    int integer(int min) {
        int value = 0;
        const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
        if (error == std::errc::result_out_of_range) refuse("{} {}: the limit is {}", option_, text_, max_elements);
        expect(error == std::errc() && value >= min);
        rest_ = {end, rest_.end()};
        return value;
    }

    void expect(bool holds) const {
        if (!holds) refuse("{} {}: expected {}", option_, text_, example_);
    }

    template <typename T> void store(std::map<std::string, T> &values, T value) const {
        if (!values.emplace(name_, std::move(value)).second) refuse("{} names '{}' twice", option_, name_);
    }

private:
    std::string_view option_, text_, example_, rest_;
    std::string name_;
};

} // namespace

void add_dim(ImportOptions &options, const std::string &text) {
    Assignment dim("--dim", text, text.rfind('='),
                   "NAME=SIZE or NAME=MIN..MAX[:TYPICAL] with MIN <= TYPICAL <= MAX, as in batch=1 or seq=1..512:128");
    Range range;
    range.min = dim.integer(0);
    range.max = dim.skip("..") ? dim.integer(int(range.min)) : range.min;
    range.typical = dim.skip(":") ? dim.integer(int(range.min)) : std::clamp<int64_t>(1, range.min, range.max);
    dim.expect(dim.rest().empty() && range.typical <= range.max);
    dim.store(options.dims, range);
}

void add_shape(ImportOptions &options, const std::string &text) {
    Assignment shape("--shape", text, text.rfind('='), "INPUT=EXTENT,..., as in input=1,3,224,224");
    std::vector<int64_t> extents;
    while (!shape.rest().empty()) {
        shape.expect(extents.empty() || shape.skip(","));
        extents.push_back(shape.integer(0));
    }
    shape.store(options.shapes, extents);
}

std::filesystem::path add_binding(ImportOptions &options, const std::string &text) {
    const Assignment binding("--bind", text, text.find('='), "INPUT=FILE, as in axes=axes.npy");
    binding.expect(!binding.rest().empty());
    binding.store(options.bindings, read_tensor_file(binding.rest()));
    return binding.rest();
}

void add_parameter(KernelChoice &choice, const std::string &text) {
    if (!choice.is_automatic())
        refuse("--param {}: only an autoscheduler has parameters; name one with --schedule", text);
    const Assignment parameter("--param", text, text.find('='), "NAME=VALUE, as in beam_size=32");
    choice.parameters[text.substr(0, text.find('='))] = parameter.rest();
}

void add_knob(KernelChoice &choice, const std::string &text) {
    Assignment knob("--knob", text, text.rfind('='), "NAME=INTEGER, as in winograd=0");
    const int value = knob.integer(std::numeric_limits<int>::min());
    knob.expect(knob.rest().empty());
    knob.store(choice.knobs, value);
}

} // namespace quench
