#include "apps/workbench/schedule_file.h"

#include "compiler/system/files.h"
#include "compiler/system/temporary_folder.h"
#include "graph/error.h"

#include <nlohmann/json.hpp>

#include <regex>

namespace quench {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int version = 2;

const Json::object_t &members_of(const Json &json, std::string_view what) {
    if (!json.is_object()) refuse("{} is of type {}, expected an object", what, json.type_name());
    return json.get_ref<const Json::object_t &>();
}

/// A plug-in's path is relative to the schedule file's `folder`.
KernelChoice choice_from(const Json &entry, const fs::path &folder) {
    for (const auto &[key, value] : members_of(entry, "it")) {
        if (key != "schedule" && key != "parameters" && key != "knobs")
            refuse("unknown key '{}', expected schedule, parameters or knobs", key);
    }
    const Json name = entry.value("schedule", Json("hand")), parameters = entry.value("parameters", Json::object()),
               knobs = entry.value("knobs", Json::object());
    if (!name.is_string()) refuse("the schedule is of type {}, expected a string", name.type_name());
    const auto &text = name.get_ref<const std::string &>();
    KernelChoice choice = choice_named(text.ends_with(".so") ? (folder / text).string() : text);
    for (const auto &[key, value] : members_of(parameters, "'parameters'")) {
        if (!choice.is_automatic()) refuse("only an autoscheduler has parameters");
        if (value.is_structured()) refuse("the parameter '{}' is not a string or a number", key);
        choice.parameters[key] = value.is_string() ? value.get<std::string>() : value.dump();
    }
    for (const auto &[key, value] : members_of(knobs, "'knobs'")) {
        if (!value.is_number_integer() || value != value.get<int>())
            refuse("the knob '{}' is not a 32-bit integer", key);
        choice.knobs[key] = value;
    }
    return choice;
}

/// In version 1, an entry for any other window than a plain 3x3 in one group is one for the direct sum.
void migrate_from_version_1(const std::string &signature, KernelChoice &choice) {
    static const std::regex other_window(R"(conv (?!3x3 \d)(\d{1,9}x){0,2}([3-9]|\d{2,9})(x\d{1,9})?[ /])");
    if (std::regex_search(signature, other_window, std::regex_constants::match_continuous))
        choice.knobs.try_emplace("winograd", 0);
}

std::string quoted(const std::string &text) { return Json(text).dump(); }

std::string line_of(const KernelChoice &choice, const fs::path &folder) {
    const auto object_of = [](const auto &members) {
        std::vector<std::string> items;
        items.reserve(members.size());
        for (const auto &[name, value] : members) items.push_back(quoted(name) + ": " + Json(value).dump());
        return fmt::format("{{{}}}", fmt::join(items, ", "));
    };
    const bool is_plugin = choice.scheduler == "plugin";
    const std::string name =
        is_plugin ? fs::proximate(choice.parameters.at("file"), folder).string() : choice.scheduler;
    std::string line = R"({"schedule": )" + quoted(name);
    if (!is_plugin && !choice.parameters.empty()) line += R"(, "parameters": )" + object_of(choice.parameters);
    if (!choice.knobs.empty()) line += R"(, "knobs": )" + object_of(choice.knobs);
    return line + "}";
}

ScheduleFile schedules_from(const Json &json, const fs::path &folder) {
    if (!json.is_object() || !json.contains("quench_schedule") || !json.contains("targets") || json.size() != 2)
        refuse("expected an object with the keys quench_schedule and targets");
    const bool is_version_1 = json["quench_schedule"] == 1;
    if (!is_version_1 && json["quench_schedule"] != version)
        refuse("it is not of version 1 or {}, which this Quench reads", version);
    ScheduleFile schedules;
    for (const auto &[target, entries] : members_of(json["targets"], "'targets'")) {
        KernelChoices &choices = schedules[target];
        for (const auto &[signature, entry] : members_of(entries, target)) {
            try {
                choices[signature] = choice_from(entry, folder);
                if (is_version_1) migrate_from_version_1(signature, choices[signature]);
            } catch (const Refusal &refusal) {
                refuse("the entry '{}' for {}: {}", signature, target, refusal.what());
            }
        }
    }
    return schedules;
}

} // namespace

ScheduleFile read_schedule_file(const fs::path &file) {
    const std::string text = read_whole_file(file);
    // Copying JSON recurses, so depth is limited as it is parsed.
    const auto limit_depth = [](int depth, Json::parse_event_t, Json &) {
        if (depth > 8) refuse("it is nested too deeply");
        return true;
    };
    try {
        return schedules_from(Json::parse(text, limit_depth), fs::absolute(file).parent_path());
    } catch (const std::exception &error) {
        refuse("cannot use '{}' as a schedule file: {}", file.string(), error.what());
    }
}

void write_schedule_file(const fs::path &file, const ScheduleFile &schedules) {
    const fs::path folder = fs::absolute(file).parent_path();
    std::vector<std::string> sections;
    for (const auto &[target, choices] : schedules) {
        std::vector<std::string> lines;
        for (const auto &[signature, choice] : choices)
            lines.push_back(fmt::format("\n      {}: {}", quoted(signature), line_of(choice, folder)));
        sections.push_back(fmt::format("\n    {}: {{{}\n    }}", quoted(target), fmt::join(lines, ",")));
    }
    const TemporaryFolder draft;
    write_whole_file(draft.path() / file.filename(),
                     fmt::format("{{\n  \"quench_schedule\": {},\n  \"targets\": {{{}\n  }}\n}}\n", version,
                                 fmt::join(sections, ",")));
    publish({draft.path() / file.filename()}, folder);
}

std::vector<fs::path> set_schedule(ScheduleOptions &options, const std::string &value) {
    std::vector<fs::path> files;
    try {
        options.all = choice_named(value);
    } catch (const Refusal &) {
        if (!fs::exists(value)) throw;
        options.by_target = read_schedule_file(files.emplace_back(value));
    }
    for (const auto &[target, choices] : options.by_target) {
        for (const auto &[signature, choice] : choices) std::ranges::copy(choice.files(), std::back_inserter(files));
    }
    return files;
}

} // namespace quench
