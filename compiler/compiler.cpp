#include "compiler/compiler.h"

#include "compiler/emit/driver.h"
#include "compiler/emit/headers.h"
#include "compiler/listings.h"
#include "compiler/objects.h"
#include "compiler/schedule_fit.h"
#include "compiler/system/files.h"
#include "compiler/system/hash.h"
#include "compiler/system/temporary_folder.h"

#include <algorithm>

namespace quench {
namespace {
namespace fs = std::filesystem;

/// Best first, each once.
std::vector<Target> ordered_targets(std::vector<Target> targets) {
    if (targets.empty()) return {parse_target("host")};
    std::ranges::stable_sort(targets, std::greater(), &Target::level);
    targets.erase(std::ranges::unique(targets, {}, &Target::halide).begin(), targets.end());
    for (size_t i = 1; i < targets.size(); i++) {
        const Target &a = targets[i - 1], &b = targets[i];
        if (a.architecture != b.architecture) {
            refuse("the targets '{}' and '{}' have different architectures; compile a library for each", a.name,
                   b.name);
        }
        if (a.level == b.level) refuse("the targets '{}' and '{}' run on the same CPUs; choose one", a.name, b.name);
    }
    return targets;
}

std::optional<WorkspaceBound> bound_of_all(const std::vector<VariantTables> &variants) {
    WorkspaceBound all = {0, 0};
    for (const VariantTables &variant : variants) {
        const std::optional<WorkspaceBound> &bound = variant.workspace_bound;
        if (!bound) return std::nullopt;
        all = {std::max(all.base, bound->base), std::max(all.per_thread, bound->per_thread)};
    }
    return all;
}

/// One library, as it is put together in a temporary folder.
class Build {
public:
    Build(const CompileOptions &options, Architecture architecture)
        : options_(options), name_(library_name(options.name, options.model)),
          toolchain_(options.cc, architecture, work_.path()), objects_(options, toolchain_, work_.path()),
          constants_(work_.path() / "constants.bin") {}

    /// Only one variant's graph and weights are in memory at a time.
    std::shared_ptr<const CompiledVariant> add_variant(const Target &target, ScheduleOptions schedule) {
        Graph graph = import_model(options_.model, options_.import);
        const std::vector<Shape> shapes = tensor_shapes(graph);
        Listings listings(options_.listings, work_.path(), name_, target);
        listings.add_graph("imported", graph);
        const auto observe = std::bind_front(&Listings::add_graph, &listings);
        CompiledVariant variant = {target, select_kernels(graph, target, schedule, observe)};
        if (drop_misfits(variant, schedule)) return add_variant(target, schedule);
        for (const std::string &message : idle_options(variant.program, schedule)) warn(message);
        if (tables_.empty()) interface_ = interface_of(graph, variant.program);
        objects_.add(variant, listings.add_kernels(variant.program));
        listings.add_index(variant.program);
        listings_.insert(listings_.end(), listings.files().begin(), listings.files().end());
        variant.free_dims = graph.free_dims;
        variant.workspace = plan_workspace(variant.program, variant.scratch, graph.free_dims);
        tables_.push_back(emit_tables(variant, graph, shapes, constants_));

        variant.program.constants.clear();
        return std::make_shared<const CompiledVariant>(std::move(variant));
    }

    void finish(const fs::path &folder, Artifacts &artifacts) {
        interface_.name = artifacts.name = name_;
        interface_.model_hash = hash_of(read_whole_file(options_.model));
        const std::string header = c_header(interface_, bound_of_all(tables_));
        const std::vector<std::string> objects = make_objects(header);

        std::vector<fs::path> files;
        const auto deliver = [&](fs::path &artifact, const std::string &file) {
            artifact = folder / fs::path(file).filename();
            if (std::error_code absent; fs::equivalent(artifact, options_.model, absent))
                refuse("cannot write '{}': it is the model; choose another --name or folder", artifact.string());
            files.push_back(work_.path() / file);
            return file;
        };
        write(deliver(artifacts.header, name_ + ".h"), header);
        write(deliver(artifacts.cpp_header, name_ + ".hpp"), cpp_header(interface_));
        if (options_.archive) toolchain_.archive(objects, deliver(artifacts.archive, "lib" + name_ + ".a"));
        if (options_.shared) toolchain_.link_shared(objects, deliver(artifacts.shared, "lib" + name_ + ".so"));
        if (options_.extra_files) {
            for (const std::string &file : options_.extra_files(name_, toolchain_, work_.path())) {
                deliver(artifacts.extra_files.emplace_back(), file);
            }
        }
        for (const std::string &file : listings_) deliver(artifacts.listings.emplace_back(), file);
        publish(files, folder);
    }

    /// With the target's entries of the schedule file.
    ScheduleOptions schedule_for(const Target &target) const {
        ScheduleOptions schedule = options_.schedule;
        if (const auto entries = schedule.by_target.find(target.name); entries != schedule.by_target.end())
            schedule.by_kernel.insert(entries->second.begin(), entries->second.end());
        return schedule;
    }

private:
    void warn(const std::string &message) const {
        if (options_.warn) options_.warn(message);
    }

    /// Returns whether there were any.
    bool drop_misfits(const CompiledVariant &variant, ScheduleOptions &schedule) const {
        const std::map<std::string, std::string> stale = misfits(variant.program, schedule);
        for (const auto &[signature, reason] : stale) {
            warn(fmt::format("the schedule's entry '{}' for {} is not used: {}", signature, variant.target.name,
                             reason));
            schedule.by_kernel.erase(signature);
        }
        return !stale.empty();
    }

    void write(const std::string &file, std::string_view text) const { write_whole_file(work_.path() / file, text); }

    /// The constants are an object apart, so that merging the code does not copy them.
    std::vector<std::string> make_objects(const std::string &header) const {
        const std::string code = name_ + "_code.o", constants = name_ + "_constants";
        write("driver.c", driver_source(interface_, header, tables_, constants));
        toolchain_.compile("driver.c", "driver.o", false);
        std::vector<std::string> parts = objects_.files();
        parts.insert(parts.begin(), "driver.o");
        toolchain_.merge(parts, interface_.symbols(), code);

        write("constants.s", constants_.assembly(constants));
        toolchain_.compile("constants.s", constants + ".o", false);
        return {code, constants + ".o"};
    }

    const CompileOptions &options_;
    std::string name_;
    TemporaryFolder work_;
    Toolchain toolchain_;
    Objects objects_;
    ConstantPool constants_;
    Interface interface_;
    std::vector<VariantTables> tables_;
    std::vector<std::string> listings_;
};

} // namespace

Artifacts compile(const CompileOptions &options, const fs::path &folder) try {
    const std::vector<Target> targets = ordered_targets(options.targets);
    require_writable_folder(folder);
    const auto &tuned = options.schedule.by_target;
    const auto is_tuned = [&](const Target &target) { return tuned.contains(target.name); };
    if (options.warn && !tuned.empty() && std::ranges::none_of(targets, is_tuned))
        options.warn(fmt::format("the schedule file is not used: it is for {}, not {}", tuned.begin()->first,
                                 targets.front().name));
    Build build(options, targets.front().architecture);
    Artifacts artifacts;
    for (const Target &target : targets)
        artifacts.variants.push_back(build.add_variant(target, build.schedule_for(target)));
    build.finish(folder, artifacts);
    return artifacts;
} catch (const fs::filesystem_error &error) {
    refuse("cannot use '{}': {}", error.path1().string(), error.code().message());
}

} // namespace quench
