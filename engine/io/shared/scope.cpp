#include "engine/io/shared/scope.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::io {

Scope::Scope(Graph& graph, Scope& outer, std::vector<Value*>& captures)
    : graph_(graph), outer_(&outer), captures_(&captures), depth_(outer.depth_ + 1) {
  if (depth_ > kMaxSubgraphDepth) {
    fail("subgraphs are nested deeper than the limit of {}", kMaxSubgraphDepth);
  }
}

void Scope::define(std::string_view name, Value* value) {
  if (!values_.emplace(name, value).second) fail("'{}' is defined twice", printable(name));
}

Value* Scope::find_local(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : found->second;
}

Value* Scope::find(std::string_view name) {
  if (Value* local = find_local(name)) return local;
  Value* outer = outer_ ? outer_->find(name) : nullptr;
  if (!outer) return nullptr;
  const auto index = std::ranges::find(*captures_, outer) - captures_->begin();
  if (index == std::ssize(*captures_)) captures_->push_back(outer);
  return values_[name] = graph_.add_capture(static_cast<int>(index), outer->name);
}

std::string Scope::suggest(std::string_view name) const {
  constexpr size_t kMostCandidates = 20000;
  if (values_.size() > kMostCandidates) return "";
  std::vector<std::string> names;
  for (const auto& entry : values_) names.emplace_back(entry.first);
  std::ranges::sort(names);
  return suggestion(name, names);
}

Dim unnamed_dim(std::string_view input, size_t axis) {
  return Dim::symbol(fmt::format("?{}.{}", input, axis));
}

const std::string* saved_dim_name(Dim dim) {
  const std::string* name = dim.symbol_name();
  return name && !name->starts_with('?') ? name : nullptr;
}

void set_default(Value& input, Tensor tensor) {
  const Type& type = input.type;
  bool fits = type.dtype == DType::Undefined || type.dtype == tensor.dtype();
  if (type.shape) {
    fits &= std::ranges::equal(*type.shape, tensor.sizes(), [](Dim dim, int64_t size) {
      return !dim.is_constant() || dim.value() == size;
    });
  }
  if (!fits) {
    fail("input '{}' is {}, but its default is {}", printable(input.name),
         printable(to_string(type)), to_string(type_of(tensor)));
  }
  input.type.dtype = tensor.dtype();
  input.tensor = std::move(tensor);
}

}  // namespace rw::io
