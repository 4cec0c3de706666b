// What a compiled model does and how fast, as JSON. docs/scheduling.md lists the keys.
#pragma once
#include "apps/host/library.h"

#include <nlohmann/json.hpp>

namespace quench {

using Json = nlohmann::ordered_json;

/// Text from models may be any bytes, so what is not UTF-8 is replaced.
std::string json_text(const Json &json);

/// The measured limits of one core, with memory as it serves `working_set` bytes.
Json describe_peak(const Target &target, int64_t working_set);

/// Each step's kernel, schedule and work. `step_ms` is empty or adds times, and `peak` is null or adds shares of it.
Json describe_steps(const Session &session, const std::vector<double> &step_ms, const Json &peak = {});

Json describe_workspace(const Session &session);

/// Takes the report of `quench explain`.
std::string table_of(const Json &report);
std::string page_of(const Json &report);

} // namespace quench
