#include "compiler/objects.h"

#include "compiler/embedded.h"
#include "compiler/emit/c_text.h"
#include "compiler/portable_kernel.h"
#include "compiler/system/files.h"
#include "compiler/system/hash.h"
#include "compiler/system/processes.h"

#include <unistd.h>

namespace quench {
namespace {

/// Halide reads options from the environment, too.
std::string halide_environment() {
    std::set<std::string_view> settings;
    for (char **setting = environ; *setting; setting++) {
        if (std::string_view(*setting).starts_with("HL_")) settings.insert(*setting);
    }
    return fmt::to_string(fmt::join(settings, "\n"));
}

std::string key_of(const Kernel &kernel, const Target &target) {
    // A schedule's file counts by its contents and not by its path, as the key ends up in the library's symbols.
    std::string identity = kernel.identity;
    for (const std::string &file : kernel.choice.files())
        identity.replace(identity.rfind("=" + file) + 1, file.size(), hash_of(read_whole_file(file)));
    return hash_of_parts({kernel_compiler_hash, halide_environment(), target.name, target.halide, kernel.signature,
                          identity, text_of(kernel.symbols)});
}

/// It holds the signature for the sake of profilers.
std::string symbol_of(const Kernel &kernel, const std::string &key) {
    return fmt::format("quench_{}_{}", identifier_characters("kernel_" + kernel.signature), key);
}

/// For messages: the first few ONNX nodes that each kernel computes.
std::vector<std::vector<std::string>> nodes_by_kernel(const Program &program) {
    constexpr size_t most = 8;
    std::vector<std::vector<std::string>> nodes(program.kernels.size());
    for (const Call &call : program.calls) {
        const auto *run = std::get_if<Call::RunKernel>(&call.action);
        for (const std::string &origin : call.origins) {
            if (run && nodes.at(run->kernel).size() < most) nodes[run->kernel].push_back(origin);
        }
    }
    return nodes;
}

std::string notes_of(const Scratch &scratch) { return scratch.shared.text() + ";" + scratch.per_worker.text(); }

Scratch parse_notes(const std::string &notes, const Kernel &kernel) {
    std::map<std::string, Dim> symbols;
    for (const Dim &symbol : kernel.symbols) symbols[symbol.text()] = symbol;
    const size_t split = notes.find(';');
    return {Dim::parse(notes.substr(0, split), symbols), Dim::parse(notes.substr(split + 1), symbols)};
}

/// The common part of the runtime, and the routines that the program calls.
std::set<std::string> runtime_sources_for(const Program &program) {
    std::set<std::string> sources;
    for (const auto &[path, text] : runtime_files()) {
        if (path.ends_with(".c") && !path.starts_with("runtime/routines/")) sources.emplace(path);
    }
    for (const Call &call : program.calls) {
        const auto *routine = std::get_if<Call::RunRoutine>(&call.action);
        if (!routine) continue;
        const std::string source = fmt::format("runtime/routines/{}.c", routine->name);
        invariant(runtime_files().contains(source), "there is no " + source);
        sources.insert(source);
    }
    return sources;
}

} // namespace

Objects::Objects(const CompileOptions &options, const Toolchain &toolchain, std::filesystem::path folder)
    : options_(options), toolchain_(toolchain), folder_(std::move(folder)), cache_(Cache::from_environment()) {
    std::vector<std::string_view> texts;
    for (const auto &[path, text] : runtime_files()) {
        std::filesystem::create_directories((folder_ / path).parent_path());
        write_whole_file(folder_ / path, text);
        texts.push_back(text);
    }
    runtime_hash_ = hash_of_parts(texts);
}

Objects::Recipe Objects::runtime_recipe(const std::string &source) const {
    return {hash_of_parts({runtime_hash_, toolchain_.identity(), source}), "compiling " + source,
            [this, source](const std::string &file) {
                toolchain_.compile(source, file, true);
                return "";
            }};
}

void Objects::add(CompiledVariant &variant, const std::vector<ListingFiles> &listings) {
    std::set<const Kernel *> failures;
    const auto may_fail = [&](const Kernel &kernel) {
        return options_.schedule.fall_back && kernel.choice.is_foreign();
    };
    add_kernels(variant, listings, may_fail, [&](const Kernel &kernel, const std::string &message) {
        failures.insert(&kernel);
        if (options_.warn) options_.warn(message + "\n  The hand schedule takes its place.");
    });
    for (Kernel &kernel : variant.program.kernels) {
        if (failures.contains(&kernel)) use_hand_schedule(kernel, variant.target);
    }
    if (!failures.empty()) add(variant, listings);
}

void Objects::try_add(CompiledVariant &variant, const Failed &failed) {
    add_kernels(variant, {}, [](const Kernel &) { return true; }, failed);
}

void Objects::add_kernels(CompiledVariant &variant, const std::vector<ListingFiles> &listings,
                          const std::function<bool(const Kernel &)> &may_fail, const Failed &failed) {
    const std::vector<Kernel> &kernels = variant.program.kernels;
    variant.scratch.clear();
    variant.kernel_symbols.clear();
    const std::vector<std::vector<std::string>> nodes = nodes_by_kernel(variant.program);
    std::vector<Recipe> recipes;
    for (size_t i = 0; i < kernels.size(); i++) {
        const std::string key = key_of(kernels[i], variant.target);
        variant.kernel_symbols.push_back(symbol_of(kernels[i], key));
        const std::string description = fmt::format("compiling the kernel {} for {} ({})", kernels[i].signature,
                                                    variant.target.name, fmt::join(nodes[i], ", "));
        const ListingFiles files = listings.empty() ? ListingFiles() : listings[i];
        const auto build = [&, i, files](const std::string &file) {
            return notes_of(
                compile_portable_kernel(kernels[i], variant.target, variant.kernel_symbols[i], folder_ / file, files));
        };
        recipes.push_back({key, description, build, !files.empty()});
        if (kernels[i].choice.is_foreign()) {
            recipes.back().time_limit = options_.schedule.time_limit;
            recipes.back().failed = [](const std::string &message) { throw Refusal(message); }; // even a crash
        }
        if (may_fail(kernels[i])) recipes.back().failed = std::bind_front(failed, std::cref(kernels[i]));
    }
    for (const std::string &source : runtime_sources_for(variant.program)) recipes.push_back(runtime_recipe(source));

    build(recipes, "compiling kernels for " + variant.target.name);
    for (size_t i = 0; i < kernels.size(); i++) {
        const auto notes = notes_.find(recipes[i].key);
        variant.scratch.push_back(notes == notes_.end() ? Scratch() : parse_notes(notes->second, kernels[i]));
    }
}

void Objects::build(const std::vector<Recipe> &recipes, const std::string &phase) {
    const auto file_of = [](const std::string &key) { return key + ".o"; };
    std::vector<ForkedJob> jobs;
    std::vector<std::string> keys;
    for (const Recipe &recipe : recipes) {
        const std::string file = file_of(recipe.key);
        if (!files_.insert(file).second) continue;
        if (const std::optional<std::string> entry = recipe.writes_listings ? std::nullopt : cache_.load(recipe.key)) {
            const size_t newline = entry->find('\n');
            notes_[recipe.key] = entry->substr(0, newline);
            write_whole_file(folder_ / file, std::string_view(*entry).substr(newline + 1));
        } else {
            jobs.push_back(
                {recipe.description, [&recipe, file] { return recipe.build(file); }, recipe.time_limit, recipe.failed});
            keys.push_back(recipe.key);
        }
    }

    int done = 0;
    const auto report = [&] {
        if (options_.progress && !jobs.empty()) options_.progress(phase, done, int(jobs.size()));
    };
    report();
    run_forked(jobs, {options_.jobs, options_.kernel_time_limit}, [&](size_t job, const std::string &notes) {
        notes_[keys[job]] = notes;
        cache_.store(keys[job], notes + "\n" + read_whole_file(folder_ / file_of(keys[job])));
        done++;
        report();
    });
    for (const std::string &key : keys) {
        if (!notes_.contains(key)) files_.erase(file_of(key));
    }
}

} // namespace quench
