// Times several builds of one model in turns, so that whatever disturbs the machine meets them all alike.
#pragma once
#include "apps/host/library.h"

namespace quench {

/// Milliseconds, with an entry for each turn.
struct Samples {
    std::vector<double> whole;              ///< of runs that did not time their steps
    std::vector<std::vector<double>> steps; ///< by step, then by turn
};

/// Takes about `seconds`, and at least `min_turns`. Returns the samples of each session.
std::vector<Samples> time_in_turns(const std::vector<const Session *> &sessions, double seconds, int min_turns);

double median(std::vector<double> values);
/// Of a[i] / b[i]: within one turn, both met the same conditions.
double median_ratio(const std::vector<double> &a, const std::vector<double> &b);

/// For each kernel's signature, the time of all its steps in each turn.
std::map<std::string, std::vector<double>> by_signature(const Session &session, const Samples &samples);

} // namespace quench
