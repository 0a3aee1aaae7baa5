#include "verify/rules/instances/operands.h"

#include <numeric>

namespace rw::verify {
namespace {

class Guesser {
 public:
  Guesser(const Site& site, const InstanceDraft& draft, Sampler& sampler)
      : site_(site), op_(site.schema.name), draft_(draft), sampler_(sampler), data_(sizes_at(0)) {}

  TypeHint input(size_t slot) {
    const Formal& formal = *site_.schema.input_at(slot);
    const DType dtype = dtype_for(formal, slot);
    if (const std::optional<Ints> numbers = slot > 0 ? parameter(formal, slot) : std::nullopt) {
      const bool scalar = formal.name == "axis" || (op_ == "Trilu") ||
                          (op_ == "Gather" && numbers->size() == 1 && sampler_.chance(0.5));
      Sizes sizes = scalar ? Sizes() : Sizes{std::ssize(*numbers)};
      if (op_ == "Gather" && numbers->size() == 4 && sampler_.chance(0.5)) sizes = {2, 2};
      const Tensor contents = Tensor::from_integers(DType::I64, sizes, *numbers);
      return {type_of(contents), contents, op_ != "Gather" || sampler_.chance(0.6)};
    }
    if (op_ == "ConstantOfShape") {
      const Tensor sizes = Tensor::list(draft_.sizes_of({.shape = wanted_shape()}));
      return {type_of(sizes), sizes, true};
    }
    if (op_ == "Resize" && formal.name == "scales") {
      std::vector<double> scales(data_.size(), 1);
      for (size_t axis = std::min<size_t>(2, data_.size() / 2); axis < data_.size(); ++axis)
        scales[axis] = sampler_.one_of({1.0, 1.0, 2.0, 0.5, 1.25});
      const Tensor contents = Tensor::from_numbers(DType::F32, {rank()}, scales);
      return {type_of(contents), contents, true};
    }
    return {{dtype, shape_for(formal, slot)}};
  }

  std::optional<Attribute> attribute(const AttributeSpec& spec) {
    if (spec.is_dtype) {
      const bool hinted = site_.result.dtype != DType::Undefined && sampler_.chance(0.5);
      return static_cast<int64_t>(hinted ? site_.result.dtype : sampler_.any_dtype(kAnyDType));
    }
    if (!spec.choices.empty()) return sampler_.pick(spec.choices);
    const bool windowed = spec.name == "strides" || spec.name == "pads" || spec.name == "dilations";
    switch (spec.kind.value_or(windowed ? AttributeKind::Ints : AttributeKind::Int)) {
      case AttributeKind::Int: return integer_attribute(spec);
      case AttributeKind::Float: return float_attribute(spec);
      case AttributeKind::Ints: return list_attribute(spec);
      case AttributeKind::String:
        if (op_ != "Einsum" || sampler_.chance(0.5))
          return suggest_word(site_.schema.body.get(), sampler_);
        return std::string(sampler_.one_of(
            {"ij,jk->ik", "ij,kj->ik", "ij,jk->ki", "bij,bjk->bik", "ij->ji", "ij->i", "i,j->ij"}));
      case AttributeKind::Tensor: return sampler_.values(sampler_.dtype(kAnyDType), {1}, true);
      default: return std::nullopt;
    }
  }

 private:
  const Value* at(size_t slot) const {
    const Value* value = slot < site_.inputs.size() ? site_.inputs[slot] : nullptr;
    return value && value->type.shape ? value : nullptr;
  }
  Sizes sizes_at(size_t slot) const { return at(slot) ? draft_.sizes_of(at(slot)->type) : Sizes(); }
  int64_t rank() const { return std::ssize(data_); }
  int64_t integer(const char* name, int64_t fallback) const {
    return site_.attributes.get_or<int64_t>(name, fallback);
  }
  /// The size of the first input along an axis, which may be negative or out of range.
  int64_t extent(int64_t axis) const {
    return data_.empty() ? 1 : std::max<int64_t>(1, data_[(axis % rank() + rank()) % rank()]);
  }
  bool is(std::initializer_list<const char*> names) const {
    return std::ranges::any_of(names, [&](const char* name) { return op_ == name; });
  }
  Shape wanted_shape() { return site_.result.shape ? *site_.result.shape : sampler_.shape(); }

  DType dtype_for(const Formal& formal, size_t slot) {
    const bool fused = site_.schema.is_fused();
    if (fused && slot > 0 && sampler_.chance(0.1))
      return sampler_.one_of({DType::Bool, DType::I64});
    for (size_t other = 0; other < site_.inputs.size(); ++other) {
      const Formal* peer = site_.schema.input_at(other);
      const bool tied = peer == &formal ||
                        (formal.type_group > 0 && peer && peer->type_group == formal.type_group);
      const bool usual =
          (fused || is({"Pow", "BatchNormalization", "RMSNormalization"})) && other == 0;
      if (at(other) && (tied || (usual && sampler_.chance(0.9)))) return at(other)->type.dtype;
    }
    const bool flows =
        fused || (formal.type_group > 0 && formal.type_group == site_.schema.outputs[0].type_group);
    const DType hinted = site_.result.dtype;
    if (flows && hinted != DType::Undefined && (formal.dtypes & dtype_bit(hinted))) return hinted;
    return sampler_.dtype(formal.dtypes);
  }

  Ints some_axes(int64_t count, int64_t of_rank) {
    Ints axes(of_rank);
    std::iota(axes.begin(), axes.end(), 0);
    sampler_.shuffle(axes);
    if (op_ == "Squeeze") std::erase_if(axes, [&](int64_t axis) { return data_[axis] != 1; });
    axes.resize(std::min(count, std::ssize(axes)));
    if (sampler_.chance(0.6)) std::ranges::sort(axes);
    const double negative = sampler_.one_of({0.0, 0.0, 0.5, 1.0});
    for (int64_t& axis : axes) axis -= sampler_.chance(negative) ? of_rank : 0;
    return axes;
  }

  /// Other sizes with the same product.
  Sizes regrouped(Sizes sizes) {
    for (int64_t steps = sampler_.between(0, 2); steps > 0; --steps) {
      const auto place = sizes.begin() + sampler_.below(std::max<int64_t>(1, std::ssize(sizes)));
      const int64_t style = sizes.empty() ? 3 : sampler_.below(4);
      if (style == 0) sampler_.shuffle(sizes);
      if (style == 1 && place + 1 < sizes.end()) {
        place[1] *= place[0];
        sizes.erase(place);
      }
      if (style == 3) sizes.insert(place, 1);
      if (style != 2 || *place == 0) continue;
      const int64_t factor = std::gcd(*place, sampler_.one_of({2, 3, 4}));
      *place /= factor;
      sizes.insert(place, factor);
    }
    return sizes;
  }

  Ints reshape_target() {
    Sizes sizes = draft_.sizes_of(site_.result);
    if (!site_.result.shape || element_count(sizes) != element_count(data_) || sampler_.chance(0.2))
      sizes = regrouped(data_);
    const bool copies = sampler_.chance(0.4) && integer("allowzero", 0) == 0;
    for (size_t axis = 0; copies && axis < std::min(sizes.size(), data_.size()); ++axis) {
      if (sizes[axis] == data_[axis]) sizes[axis] = 0;
    }
    if (!sizes.empty() && sampler_.chance(0.3)) sizes[sampler_.below(std::ssize(sizes))] = -1;
    return sizes;
  }

  Ints split_sizes() {
    Ints parts(site_.result_count, 1);
    const int64_t whole = extent(integer("axis", 0)), count = std::ssize(parts);
    if (whole % count == 0 && sampler_.chance(0.4)) return Ints(count, whole / count);
    for (int64_t left = whole - count; left > 0; --left) ++parts[sampler_.below(count)];
    return parts;
  }

  Ints slice_parameter(size_t slot) {
    int64_t count = sampler_.chance(0.7) ? 1 : sampler_.between(1, std::max<int64_t>(1, rank()));
    for (size_t other = 1; other <= 4; ++other) {
      if (other != slot && at(other)) count = element_count(sizes_at(other));
    }
    if (slot == 3) return some_axes(count, rank());
    const bool from_end = at(1) && at(1)->tensor.count() > 0 && at(1)->tensor.number(0) == -1;
    if (from_end && sampler_.chance(0.7)) return Ints(count, slot == 2 ? -INT64_MAX : -1);
    Ints numbers(count);
    for (int64_t& number : numbers) {
      const int64_t size = extent(sampler_.below(8)), inside = sampler_.between(1, size);
      number =
          slot == 1 ? sampler_.one_of<int64_t>({0, 0, 0, 1, inside - 1, -inside, -1})
          : slot == 2
              ? sampler_.one_of<int64_t>({size, size, inside, -1, INT64_MAX, size + 1, -size - 1})
              : sampler_.one_of({1, 1, 1, 2, -1});
    }
    return numbers;
  }

  Ints several(int64_t count, std::initializer_list<int64_t> choices) {
    Ints numbers(count);
    for (int64_t& number : numbers) number = sampler_.pick(choices);
    return numbers;
  }

  Ints paddings() {
    const int64_t axes = at(3) ? element_count(sizes_at(3)) : rank();
    Ints pads = sampler_.chance(0.2) ? several(2 * axes, {0, 0, 0, 1, -1})
                                     : several(2 * axes, {0, 0, 1, 1, 2});
    const int64_t unpadded = sampler_.one_of<int64_t>({0, 2, 2, axes});
    for (int64_t axis = 0; axis < std::min(unpadded, axes); ++axis)
      pads[axis] = pads[axes + axis] = 0;
    return pads;
  }

  /// The numbers of an input that steers the op.
  std::optional<Ints> parameter(const Formal& formal, size_t slot) {
    if (op_ == "Slice") return slice_parameter(slot);
    if (op_ == "Pad" && slot == 1) return paddings();
    if (op_ == "Pad" && slot == 3) return some_axes(element_count(sizes_at(1)) / 2, rank());
    if (formal.name == "axis")
      return Ints{sampler_.between(-rank(), std::max<int64_t>(0, rank() - 1))};
    if (formal.name == "axes") {
      const int64_t count = sampler_.one_of<int64_t>({1, 1, 1, 1, 1, 2, 2, 3, 0});
      return some_axes(count, rank() + (op_ == "Unsqueeze" ? count : 0));
    }
    if (op_ == "Reshape") return reshape_target();
    if (op_ == "Split") return split_sizes();
    if (op_ == "Tile") return several(rank(), {1, 1, 2, 3});
    if (op_ == "Trilu") return several(1, {0, 0, 1, -1, 2});
    if (op_ == "TopK") return Ints{sampler_.between(1, extent(integer("axis", -1)))};
    if (op_ == "Expand") {
      const bool hinted = site_.result.shape && sampler_.chance(0.5);
      return draft_.sizes_of({.shape = hinted
                                           ? *site_.result.shape
                                           : sampler_.broadcastable({data_.begin(), data_.end()})});
    }
    if (op_ != "Gather") return std::nullopt;
    const int64_t size = extent(integer("axis", 0)), start = sampler_.below(size);
    Ints indices(sampler_.one_of<int64_t>({1, 1, 2, 4, size, size}));
    const bool run = sampler_.chance(0.3);
    for (int64_t i = 0; i < std::ssize(indices); ++i)
      indices[i] =
          run ? (start + i) % size : sampler_.between(sampler_.chance(0.3) ? -size : 0, size - 1);
    return indices;
  }

  Shape matrix_shape(size_t slot) {
    const Value* other = at(1 - slot);
    if (!other || other->type.rank() == 0) {
      const Shape shape = wanted_shape();
      return op_ == "Gemm" || shape.empty() ? sampler_.shape(2) : shape;
    }
    Shape peer = *other->type.shape;
    if (op_ == "Gemm" && integer(slot == 1 ? "transA" : "transB", 0) != 0)
      std::ranges::reverse(peer);
    const Dim inner = slot == 1 || peer.size() == 1 ? peer.back() : peer.end()[-2];
    if (op_ == "MatMul" && sampler_.chance(0.15)) return {inner};
    const bool hinted = slot == 1 && site_.result.rank() > 0 && sampler_.chance(0.7);
    Shape shape{inner, hinted ? site_.result.shape->back() : sampler_.size()};
    if (slot == 0) std::ranges::reverse(shape);
    if (op_ == "Gemm" && integer(slot == 0 ? "transA" : "transB", 0) != 0)
      std::ranges::reverse(shape);
    if (op_ != "MatMul" || sampler_.chance(0.5)) return shape;
    peer.resize(std::max<size_t>(2, peer.size()) - 2);
    const Shape batch = sampler_.broadcastable(peer);
    shape.insert(shape.begin(), batch.begin(), batch.end());
    return shape;
  }

  Shape filter_shape() {
    const int64_t group = std::max<int64_t>(1, integer("group", 1));
    const int64_t filters = sampler_.chance(0.4) ? extent(1) : group * sampler_.between(1, 3);
    Shape shape{filters, std::max<int64_t>(1, extent(1) / group)};
    if (op_ == "ConvTranspose") shape = {extent(1), sampler_.between(1, 3)};
    const Ints kernel = site_.attributes.get_or("kernel_shape", Ints());
    const bool pointwise = sampler_.chance(0.3);
    for (int64_t axis = 2; axis < rank(); ++axis) {
      shape.emplace_back(axis - 2 < std::ssize(kernel) ? kernel[axis - 2]
                         : pointwise                   ? 1
                                     : sampler_.between(1, std::min<int64_t>(3, extent(axis))));
    }
    return shape;
  }

  bool is_spatial() const {
    return site_.schema.find_attribute("strides") || op_.str().starts_with("Global") ||
           is({"InstanceNormalization", "DepthToSpace", "SpaceToDepth"});
  }

  Shape first_shape() {
    Shape shape = wanted_shape();
    if (is_spatial() && shape.size() < 3)
      return sampler_.shape(sampler_.one_of({3, 3, 4, 4, 4, 5, 5}));
    if (op_ != "Reshape" || !site_.result.shape) return shape;
    const Sizes sizes = regrouped(draft_.sizes_of(site_.result));
    return {sizes.begin(), sizes.end()};
  }

  /// A fused op declares nothing, so any of the usual relations may hold.
  Shape fused_shape(size_t slot) {
    Sizes earlier = sizes_at(sampler_.below(static_cast<int64_t>(slot)));
    if (earlier.empty()) return {};
    const int64_t style = sampler_.below(4);
    if (style == 0) return {sampler_.chance(0.7) ? earlier.back() : earlier.front()};
    if (style == 1 && slot == 1) return matrix_shape(1);
    if (style == 1 && !data_.empty()) {
      Shape product = *at(0)->type.shape;
      product.back() = earlier.back();
      return product;
    }
    return sampler_.broadcastable({earlier.begin(), earlier.end()});
  }

  /// The input is `[batch, heads, length, size]`, and a table has a column for each pair.
  Shape rotary_shape(size_t slot) {
    if (slot == 0 || rank() != 4)
      return {sampler_.size(), sampler_.size(), sampler_.size(), 2 * sampler_.between(1, 3)};
    if (slot == 3) return {data_[0], data_[2]};
    const int64_t width = integer("rotary_embedding_dim", 0);
    const int64_t pairs = (width > 0 ? width : data_[3]) / 2;
    if (site_.inputs.size() > 3) return {6, pairs};
    return {data_[0], data_[2], pairs};
  }

  Shape shape_for(const Formal& formal, size_t slot) {
    if (op_ == "RotaryEmbedding") return rotary_shape(slot);
    if (is({"MatMul", "Gemm"}) && slot < 2) return matrix_shape(slot);
    if (op_ == "Range" || (slot > 0 && is({"Clip", "Pad", "Dropout"}))) return {};
    if (op_ == "Gemm" && at(0) && at(1))
      return sampler_.broadcastable({extent(integer("transA", 0)), sizes_at(1).empty() ? 1
                                                                   : integer("transB", 0)
                                                                       ? sizes_at(1).front()
                                                                       : sizes_at(1).back()});
    if (is_spatial() && site_.schema.find_attribute("group") && slot == 1) return filter_shape();
    if (is_spatial() && slot == 2 && sizes_at(1).size() > 2)
      return {op_ == "ConvTranspose" ? sizes_at(1)[1] * integer("group", 1) : sizes_at(1)[0]};
    if (slot > 0 && is({"BatchNormalization", "InstanceNormalization", "GroupNormalization"}))
      return {extent(1)};
    if (is({"QLinearMatMul"}) && slot % 3 != 0) return {};
    if (slot > 0 && is({"QuantizeLinear", "DequantizeLinear"})) {
      if (slot == 2 && at(1)) return *at(1)->type.shape;
      return sampler_.chance(0.6) ? Shape() : Shape{extent(integer("axis", 1))};
    }
    if (slot > 0 && site_.schema.is_fused()) return fused_shape(slot);
    const Value* peer = nullptr;
    for (size_t other = 0; other < site_.inputs.size(); ++other) {
      if (at(other) && (!peer || at(other)->type.rank() > peer->type.rank())) peer = at(other);
    }
    if (!peer || op_ == "Gather") return first_shape();
    Shape shape = *peer->type.shape;
    if (formal.arity != Formal::Arity::Variadic || op_ != "Concat")
      return sampler_.broadcastable(shape);
    const int64_t axis = integer("axis", INT32_MAX), count = std::ssize(shape);
    if (axis >= -count && axis < count && sampler_.chance(0.5))
      shape[(axis + count) % count] = sampler_.size();
    return shape;
  }

  int64_t integer_attribute(const AttributeSpec& spec) {
    int64_t axes = rank();
    for (size_t slot = 0; slot < site_.inputs.size() && !at(0); ++slot)
      axes = std::max(axes, std::ssize(sizes_at(slot)));
    if (spec.axis_of != AxisOf::None || spec.name == "axis" || op_ == "Shape")
      return sampler_.between(-axes, std::max<int64_t>(0, axes - !is({"Flatten", "Shape"})));
    if (spec.name == "num_outputs") return static_cast<int64_t>(site_.result_count);
    if (spec.name == "group" || spec.name == "num_groups")
      return sampler_.one_of<int64_t>({1, extent(1), std::gcd(extent(1), 2)});
    if (spec.name == "stash_type") return 1;
    if (spec.name == "rotary_embedding_dim") return 2 * sampler_.between(0, 2);
    if (spec.name.ends_with("_size") || spec.name.ends_with("_mode")) {
      if (spec.name != "ceil_mode" && spec.name != "training_mode") return sampler_.between(0, 3);
    }
    // A flag is 0 or 1; what any other number means is nowhere agreed.
    const bool is_flag = spec.default_value == Attribute(int64_t{0}) ||
                         (spec.default_value == Attribute(int64_t{1}) && !site_.schema.is_fused());
    return is_flag ? sampler_.between(0, 1) : sampler_.between(1, 4);
  }

  float float_attribute(const AttributeSpec& spec) {
    if (spec.name == "epsilon") return sampler_.one_of({1e-5F, 1e-6F, 1e-3F, 0.25F, 1e-12F});
    const double number =
        sampler_.chance(0.75) ? sampler_.special() : std::round(sampler_.normal() * 100) / 100;
    return static_cast<float>(std::isfinite(number) ? std::clamp(number, -1e38, 1e38) : number);
  }

  Ints list_attribute(const AttributeSpec& spec) {
    const int64_t spatial = std::max<int64_t>(1, rank() - 2);
    if (spec.name == "perm") {
      Ints perm(rank());
      std::iota(perm.begin(), perm.end(), 0);
      if (rank() < 2 || sampler_.chance(0.6))
        sampler_.shuffle(perm);
      else
        std::swap(perm.end()[-2], perm[sampler_.chance(0.6) ? rank() - 1 : sampler_.below(rank())]);
      return perm;
    }
    if (spec.name == "axes") return some_axes(sampler_.between(1, 2), rank());
    if (spec.name == "pads") return several(2 * spatial, {0, 0, 1, 1, 2});
    if (spec.name == "output_padding") return several(spatial, {0, 0, 1});
    if (spec.name != "kernel_shape") return several(spatial, {1, 1, 1, 2, 2, 3});
    const Sizes filter = sizes_at(1);
    if (filter.size() > 2) return {filter.begin() + 2, filter.end()};
    if (rank() > 2 && sampler_.chance(0.3)) return {data_.begin() + 2, data_.end()};
    return sampler_.chance(0.3) ? Ints(spatial, 1) : several(spatial, {1, 2, 2, 3});
  }

  const Site& site_;
  OpName op_;
  const InstanceDraft& draft_;
  Sampler& sampler_;
  /// The sizes of the first input.
  Sizes data_;
};

}  // namespace

TypeHint suggest_input(const Site& site, size_t slot, const InstanceDraft& draft,
                       Sampler& sampler) {
  return Guesser(site, draft, sampler).input(slot);
}

std::optional<Attribute> suggest_attribute(const Site& site, const AttributeSpec& spec,
                                           const InstanceDraft& draft, Sampler& sampler) {
  return Guesser(site, draft, sampler).attribute(spec);
}

std::string suggest_word(const Body* body, Sampler& sampler) {
  std::vector<std::string> words = sampler.words.strings;
  const std::string_view source = body ? std::string_view(body->source) : "";
  for (size_t open = source.find('"'); open != std::string::npos;) {
    const size_t close = std::min(source.find('"', open + 1), source.size());
    words.emplace_back(source.substr(open + 1, close - open - 1));
    open = source.find('"', close + 1);
  }
  return words.empty() ? "" : sampler.pick(words);
}

Value* add_hinted_leaf(const TypeHint& hint, std::string name, InstanceDraft& draft,
                       Sampler& sampler) {
  const Sizes sizes = draft.sizes_of(hint.type);
  const bool fits = hint.contents && type_of(hint.contents) == hint.type;
  const bool small = element_count(sizes) <= kMaxLeafElements && is_computable(hint.type.dtype);
  const Tensor data =
      fits || !small ? hint.contents : sampler.values(hint.type.dtype, sizes, hint.is_constant);
  return draft.add_leaf(hint.type, hint.is_constant && data, data, std::move(name));
}

}  // namespace rw::verify
