#include "importer/registry.h"

namespace quench {
namespace {

struct Registry {
    std::map<std::string_view, std::vector<Operator>> families;
    std::map<std::pair<std::string_view, std::string_view>, Operator> by_domain_and_name;
};

Registry &registry() {
    static Registry registry;
    return registry;
}

} // namespace

OperatorFamily::OperatorFamily(std::string_view title, const std::vector<Operator> &operators) {
    for (const Operator &op : operators) {
        const bool is_new = registry().by_domain_and_name.try_emplace({op.domain, op.name}, op).second;
        invariant(is_new, fmt::format("operator {} is registered twice", op.name));
        registry().families[title].push_back(op);
    }
}

const Operator *find_operator(std::string_view domain, std::string_view name) {
    const auto found = registry().by_domain_and_name.find({domain, name});
    return found == registry().by_domain_and_name.end() ? nullptr : &found->second;
}

const std::map<std::string_view, std::vector<Operator>> &operator_families() { return registry().families; }

} // namespace quench
