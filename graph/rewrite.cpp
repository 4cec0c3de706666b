#include "graph/rewrite.h"

#include "graph/error.h"

#include <unordered_map>
#include <unordered_set>

namespace quench {
namespace {

Formula rebuild(const Formula &original, std::vector<Formula> operands) {
    bool same = true;
    for (size_t i = 0; i < operands.size(); i++) same = same && &*operands[i] == &*original->operands[i];
    if (same) return original;
    if (original->tensor) return Tensor(original->tensor)(operands);
    if (original->op == Op::cast) return cast(original.type(), operands[0]);
    if (original->op > Op::cast && original->op < Op::sum) return apply(original->op, std::move(operands));
    Operation operation = *original;
    operation.operands = std::move(operands);
    return Formula(std::move(operation));
}

/// Adds what becomes of each quotient, minimum and maximum, innermost first, so that none is simplified twice.
void add_compound_atoms(const Dim &dim, std::map<std::string, Dim> &replacements) {
    for (const Dim::Term &term : dim.terms()) {
        for (const auto &atom : term.factors) {
            if (atom->kind == Atom::Kind::symbol || atom->kind == Atom::Kind::index) continue;
            if (replacements.contains(atom->text)) continue;
            if (atom->has_index) {
                add_compound_atoms(atom->a, replacements);
                add_compound_atoms(atom->b, replacements);
            }
            replacements.emplace(atom->text, atom->has_index ? Dim(atom).substitute(replacements) : Dim(atom));
        }
    }
}

} // namespace

void visit(const Formula &formula, const std::function<void(const Formula &)> &see) {
    std::unordered_set<uint64_t> seen;
    const std::function<void(const Formula &)> walk = [&](const Formula &part) {
        if (!seen.insert(part->hash).second) return;
        for (const Formula &operand : part->operands) walk(operand);
        see(part);
    };
    walk(formula);
}

bool contains(const Formula &formula, const std::function<bool(const Formula &)> &test) {
    bool found = false;
    visit(formula, [&](const Formula &part) { found = found || test(part); });
    return found;
}

std::vector<Formula> parts_of(const Formula &formula, Op op) {
    std::vector<Formula> parts;
    visit(formula, [&](const Formula &part) {
        if (part->op == op) parts.push_back(part);
    });
    return parts;
}

Formula rewrite(const Formula &formula, const std::function<Formula(const Formula &)> &replace) {
    std::unordered_map<uint64_t, Formula> done;
    visit(formula, [&](const Formula &part) {
        std::vector<Formula> operands;
        for (const Formula &operand : part->operands) operands.push_back(done.at(operand->hash));
        done[part->hash] = replace(rebuild(part, std::move(operands)));
    });
    return done.at(formula->hash);
}

Formula rewrite_dims(const Formula &formula, const std::function<Dim(const Dim &)> &change) {
    return rewrite(formula, [&](const Formula &part) {
        if (part->dims.empty()) return part;
        if (part->op == Op::dim) return dim_formula(part.type(), change(part->dims[0]));
        Operation operation = *part;
        for (Dim &index : operation.dims) index = change(index);
        return Formula(std::move(operation));
    });
}

Formula substitute(const Formula &formula, const std::vector<Dim> &indices, const Indices &values) {
    std::map<std::string, Dim> replacements;
    for (size_t i = 0; i < indices.size(); i++) {
        const std::optional<Dim> value = values[i].dim();
        if (!value) return {};
        if (const Atom *index = indices[i].atom()) replacements[index->text] = *value;
    }
    return rewrite_dims(formula, [&](const Dim &dim) {
        add_compound_atoms(dim, replacements);
        return dim.substitute(replacements);
    });
}

std::set<std::string> free_indices(const Formula &formula) {
    std::unordered_map<uint64_t, std::set<std::string>> free;
    visit(formula, [&](const Formula &part) {
        std::set<std::string> &names = free[part->hash];
        for (const Formula &operand : part->operands) {
            names.insert(free.at(operand->hash).begin(), free.at(operand->hash).end());
        }
        for (const Dim &dim : part->dims) {
            for (const Dim &variable : dim.variables()) {
                if (part->op != Op::dim)
                    names.erase(variable.atom()->text);
                else if (variable.atom()->has_index)
                    names.insert(variable.atom()->text);
            }
        }
    });
    return free.at(formula->hash);
}

std::string text_of(const Formula &formula) {
    std::unordered_map<uint64_t, std::string> names;
    std::string text;
    int lines = 0;
    visit(formula, [&](const Formula &part) {
        std::string &name = names[part->hash];
        const std::string_view type = name_of(part.type());
        if (part->op == Op::literal) {
            name = is_float(part.type()) ? fmt::format("{}({})", type, part->value.real)
                                         : fmt::format("{}({})", type, part->value.integer);
        } else if (part->op == Op::dim) {
            name = fmt::format("{}({})", type, part->dims[0].text());
        } else if (part->op == Op::parameter) {
            name = fmt::format("{}(p{})", type, part->value.integer);
        } else {
            std::vector<std::string> arguments;
            if (part->op == Op::load && !part->tensor) arguments.push_back(fmt::format("b{}", part->value.integer));
            for (const Dim &index : part->dims) arguments.push_back(index.text() + " < " + index.atom()->a.text());
            for (const Formula &operand : part->operands) arguments.push_back(names.at(operand->hash));
            const std::string function =
                part->tensor ? fmt::format("t{}", part->tensor->id) : std::string(name_of(part->op));
            name = fmt::format("%{}", lines++);
            text += fmt::format("{} {} = {}({})\n", type, name, function, fmt::join(arguments, ", "));
        }
    });
    return lines == 0 ? names.at(formula->hash) + "\n" : text;
}

} // namespace quench
