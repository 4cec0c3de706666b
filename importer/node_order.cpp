#include "importer/node_order.h"

#include "graph/error.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace quench {
namespace {

std::unordered_map<std::string_view, int> producers_by_name(const NodeProtos &nodes) {
    std::unordered_map<std::string_view, int> producers;
    for (int i = 0; i < nodes.size(); i++) {
        for (const std::string &name : nodes[i].output()) {
            if (name.empty() || producers.try_emplace(name, i).second) continue;
            refuse("tensor '{}' is defined twice, by a {} and a {}", name, nodes[producers[name]].op_type(),
                   nodes[i].op_type());
        }
    }
    return producers;
}

struct Links {
    bool needed = false;
    std::vector<int> producers, consumers;
    int waiting_for = 0;
};

/// Every node that still waits has a producer that does, so following those ends on a cycle.
int node_on_cycle(const std::vector<Links> &links, int waiting) {
    for (std::vector<bool> seen(links.size()); !seen[waiting];) {
        seen[waiting] = true;
        waiting = *std::ranges::find_if(links[waiting].producers, [&](int i) { return links[i].waiting_for > 0; });
    }
    return waiting;
}

} // namespace

std::vector<std::string_view> names_read_by(const onnx::NodeProto &node) {
    std::vector<std::string_view> names(node.input().begin(), node.input().end());
    for (const onnx::AttributeProto &attribute : node.attribute()) {
        if (!attribute.has_g()) continue;
        const onnx::GraphProto &graph = attribute.g();
        std::unordered_set<std::string_view> local;
        for (const auto &input : graph.input()) local.insert(input.name());
        for (const auto &tensor : graph.initializer()) local.insert(tensor.name());
        for (const auto &tensor : graph.sparse_initializer()) local.insert(tensor.values().name());
        for (const auto &inner : graph.node()) local.insert(inner.output().begin(), inner.output().end());
        const auto read = [&](std::string_view name) {
            if (!local.contains(name)) names.push_back(name);
        };
        for (const auto &inner : graph.node()) {
            for (const std::string_view name : names_read_by(inner)) read(name);
        }
        for (const auto &output : graph.output()) read(output.name());
    }
    return names;
}

std::vector<const onnx::NodeProto *> needed_nodes(const NodeProtos &nodes, const Names &outputs) {
    const auto producers = producers_by_name(nodes);
    std::vector<Links> links(nodes.size());
    std::vector<int> unvisited;
    const auto need = [&](int i) {
        if (!std::exchange(links[i].needed, true)) unvisited.push_back(i);
    };
    for (const std::string &name : outputs) {
        if (producers.contains(name)) need(producers.at(name));
    }
    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    while (!unvisited.empty()) {
        const int i = unvisited.back();
        unvisited.pop_back();
        for (const std::string_view name : names_read_by(nodes[i])) {
            const auto producer = producers.find(name);
            if (producer == producers.end()) continue;
            need(producer->second);
            links[producer->second].consumers.push_back(i);
            links[i].producers.push_back(producer->second);
            links[i].waiting_for++;
        }
        if (links[i].waiting_for == 0) ready.push(i);
    }

    std::vector<const onnx::NodeProto *> order;
    while (!ready.empty()) {
        const int i = ready.top();
        ready.pop();
        order.push_back(&nodes[i]);
        for (const int consumer : links[i].consumers) {
            if (--links[consumer].waiting_for == 0) ready.push(consumer);
        }
    }
    for (int i = 0; i < nodes.size(); i++) {
        if (links[i].waiting_for == 0) continue;
        const onnx::NodeProto &node = nodes[node_on_cycle(links, i)];
        refuse("the graph has a cycle through node '{}' ({})", name_of(node), node.op_type());
    }
    return order;
}

Names output_names(const onnx::GraphProto &graph) {
    Names names;
    for (const auto &output : graph.output()) names.push_back(output.name());
    return names;
}

const std::string &name_of(const onnx::NodeProto &node) {
    return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

} // namespace quench
