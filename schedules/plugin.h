// A schedule of your own, in a shared library that `--schedule FILE.so` loads. See docs/scheduling.md.
#pragma once
#include "schedules/hand.h"
#include "schedules/plain.h"

/// Define this. It is called for each kernel, whose output already has its bounds. Return false, having changed
/// nothing, to leave the kernel to the hand schedule.
extern "C" bool quench_schedule(quench::Stages &stages, const quench::ScheduleContext &context);

#ifdef QUENCH_PLUGIN_VERSION
/// The structs above change between versions, so a library is loaded only by the version whose headers it saw.
extern "C" [[gnu::weak]] const char quench_schedule_version[] = QUENCH_PLUGIN_VERSION;
#endif
