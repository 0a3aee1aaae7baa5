#pragma once

// Shows a node to a kernel.

#include <vector>

#include "runtime/compile/context.h"

namespace rw::runtime {

/// A node of our graph, shown to one kernel through the kernel interface.
class NodeView final : public NodeInfo {
 public:
  /// Every operand and result must have a type and a rank.
  NodeView(CompileContext& context, const Node& node);

  std::string_view op() const override { return node_.op.str(); }
  size_t input_count() const override { return inputs_.size(); }
  size_t output_count() const override { return outputs_.size(); }
  size_t slot_of(std::string_view name) const override;
  const ValueFacts& input(size_t slot) const override;
  const ValueFacts& output(size_t index) const override;

  std::optional<int64_t> integer(std::string_view name) const override;
  std::optional<double> number(std::string_view name) const override;
  std::optional<std::string> text(std::string_view name) const override;
  std::optional<std::vector<int64_t>> integers(std::string_view name) const override;
  std::optional<std::vector<float>> numbers(std::string_view name) const override;

  TensorView constant(size_t slot) override;
  void release_constant(size_t slot) override;
  std::shared_ptr<const void> shared_form(
      size_t slot, std::string_view form,
      absl::FunctionRef<std::shared_ptr<const void>()> make) override;

  Precision precision() const override { return context_.options.precision; }
  MatMulChoice matmul_choice() const override { return context_.options.matmul; }
  Workers& workers() const override { return context_.workers; }

  /// By input slot.
  const std::vector<bool>& released() const { return released_; }

 private:
  ValueFacts facts_of(const Value* value);
  std::optional<Attribute> attribute(std::string_view name) const;
  template <class T>
  std::optional<T> attribute_as(std::string_view name) const;

  CompileContext& context_;
  const Node& node_;
  std::vector<Dim> symbolic_dims_;
  std::vector<ValueFacts> inputs_, outputs_;
  ValueFacts absent_;
  /// A deferred constant is computed for this kernel alone, and goes with the view.
  std::vector<Tensor> constants_;
  std::vector<bool> released_;
};

}  // namespace rw::runtime
