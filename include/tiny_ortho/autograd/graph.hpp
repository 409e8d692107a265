// The tape as a picture.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/autograd/node.hpp"
#include "tiny_ortho/core/text.hpp"

namespace tiny_ortho {

/// The tape behind `output` in Graphviz's language, with each op's module and shape. Draw it with
/// `dot -Tsvg`. `names`, such as a model's `named_parameters()`, label those tensors.
inline std::string tape_as_dot(const Tensor& output,
                               const std::vector<std::pair<std::string, Tensor>>& names = {}) {
  require(output.requires_grad(), "tape_as_dot: this tensor is not on the tape");
  std::map<std::uint64_t, const Node*> nodes;  // oldest first
  for (std::vector<const Node*> pending{output.node().get()}; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !nodes.emplace(node->birth, node).second) continue;
    for (const auto& input : node->inputs) pending.push_back(input.get());
  }
  std::map<const Node*, std::string> name_of;
  for (const auto& [name, tensor] : names) name_of[tensor.node().get()] = name;
  const auto line = [](const std::string& words) {
    const std::string escaped = text::replaced(text::replaced(words, "\\", "\\\\"), "\"", "\\\"");
    return words.empty() ? "" : escaped + "\\n";
  };

  std::string dot = "digraph tape {\n  node [fontname=Helvetica, shape=box];\n";
  std::map<const Node*, std::size_t> numbers;
  for (const auto& [birth, node] : nodes) {
    const std::size_t number = numbers.size();
    numbers[node] = number;
    const bool is_named_leaf = node->is_leaf() && name_of.contains(node);
    dot += join_text("  ", number, " [label=\"", line(name_of[node]),
                     is_named_leaf ? "" : line(node->op), line(node->module), node->dtype, " ",
                     node->shape, node->is_leaf() ? "\", shape=ellipse];\n" : "\"];\n");
    for (const auto& input : node->inputs) {
      if (input) dot += join_text("  ", numbers.at(input.get()), " -> ", number, ";\n");
    }
  }
  return dot + "}\n";
}

}  // namespace tiny_ortho
