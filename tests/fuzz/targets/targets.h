// What the fuzzers call. Bad input is refused, which is no finding; any other exception passes to the caller.
#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace quench::fuzzing {

/// Imports an ONNX file's bytes, runs the passes and selects kernels. The bits of the model's `model_version` choose
/// the options. Returns whether the model was accepted.
bool try_model(std::string_view bytes);

/// Gives the bytes to every parser of ours. Returns how many accepted them.
int try_parsers(std::string_view bytes);

/// Makes a small, blind change to some bytes.
using Scramble = std::function<void(std::string &)>;

/// Edits a model's operators, edges, attributes, shapes, constants or options.
std::string mutated_model(std::string_view bytes, uint32_t seed, const Scramble &scramble);
/// The second model behind the first.
std::string joined_models(std::string_view first, std::string_view second, uint32_t seed);

/// A file with these contents, until the next call.
std::filesystem::path scratch_file(std::string_view bytes);

} // namespace quench::fuzzing
