#include "engine/io/paddle/dim_names.h"

#include <algorithm>
#include <cctype>

#include "engine/base/error.h"
#include "engine/ops/infer.h"
#include "engine/ops/inference.h"

namespace rw::io::paddle {
namespace {

Dim own_dim(const std::string& input, size_t axis) {
  std::string name = fmt::format("{}_{}", input, axis);
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < 128 && !std::isalnum(c); }, '_');
  return Dim::symbol(name);
}

class DimNamer {
 public:
  explicit DimNamer(Model& model) : model_(model) {
    for (Value* input : model.graph.inputs()) {
      for (size_t axis = 0; axis < input->type.shape->size(); ++axis) {
        if ((*input->type.shape)[axis].is_constant()) continue;
        const Dim symbol = Dim::symbol(std::to_string(places_.size()));
        places_.push_back({input, axis, symbol, places_.size()});
      }
    }
  }

  void run() {
    // A broadcast of two untied dims hides both from later nodes, until the next round.
    while (places_.size() > 1 && tie_those_that_meet()) {
    }
    const auto batch = std::ranges::find(places_, size_t{0}, &Place::axis);
    for (const Place& place : places_) {
      const Place& first = places_[place.first];
      const bool is_batch = batch != places_.end() && batch->first == place.first;
      place.dim() = is_batch ? Dim::symbol("batch") : own_dim(first.input->name, first.axis);
    }
  }

 private:
  struct Place {
    Value* input;
    size_t axis;
    Dim symbol;
    /// The earliest place that it is tied to.
    size_t first;

    Dim& dim() const { return (*input->type.shape)[axis]; }
  };

  bool tie_those_that_meet() {
    for (const Place& place : places_) place.dim() = places_[place.first].symbol;
    bool has_tied = false;
    for (Node* node : model_.graph.sorted_nodes()) {
      // A Reshape brings each of its sizes together with each other, and a subgraph may hold one.
      const bool only_leading = node->op == "Reshape" || !node->subgraphs().empty();
      watch_meetings([&](Dim a, Dim b) { has_tied |= tie(a, b, only_leading); },
                     [&] { infer_node(model_.ops, *node); });
    }
    return has_tied;
  }

  /// The one input dim on which `size` depends, and `other` does not.
  const Place* only_in(Dim size, Dim other) const {
    std::vector<Dim> symbols = size.symbols();
    for (const Dim shared : other.symbols()) std::erase(symbols, shared);
    if (symbols.size() != 1) return nullptr;
    const auto found = std::ranges::find(places_, symbols[0], &Place::symbol);
    return found == places_.end() ? nullptr : &*found;
  }

  bool tie(Dim a, Dim b, bool only_leading) {
    const Place *left = only_in(a, b), *right = only_in(b, a);
    if (!left || !right || left->first == right->first) return false;
    if (only_leading && (left->axis != 0 || right->axis != 0)) return false;
    const auto as_right = [&](Dim symbol) {
      return symbol == left->symbol ? right->symbol : symbol;
    };
    if (a.substitute(as_right) != b) return false;
    const size_t kept = std::min(left->first, right->first);
    const size_t dropped = std::max(left->first, right->first);
    for (Place& place : places_) place.first = place.first == dropped ? kept : place.first;
    return true;
  }

  Model& model_;
  std::vector<Place> places_;
};

}  // namespace

void name_input_dims(Model& model) { DimNamer(model).run(); }

}  // namespace rw::io::paddle
