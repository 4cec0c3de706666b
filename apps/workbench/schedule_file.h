// The schedule file: JSON that says how kernels differ from the hand rules. docs/scheduling.md has the format.
#pragma once
#include "schedules/choice.h"

#include <filesystem>

namespace quench {

/// By Target::name.
using ScheduleFile = std::map<std::string, KernelChoices>;

/// Refuses anything that it does not understand, naming the entry.
ScheduleFile read_schedule_file(const std::filesystem::path &file);
/// Replaces the file in one step.
void write_schedule_file(const std::filesystem::path &file, const ScheduleFile &schedules);

/// Takes the value of --schedule: the name of a scheduler, a plug-in or a schedule file. Returns the files to which
/// that refers.
std::vector<std::filesystem::path> set_schedule(ScheduleOptions &options, const std::string &value);

} // namespace quench
