#include "runtime/execute/carry.h"

#include <algorithm>
#include <cstring>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::runtime {
namespace {

size_t place_among(const std::vector<std::string>& names, const std::string& name,
                   const char* kind) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail("carry maps outputs to inputs, and the model has no {} '{}'{}", kind, printable(name),
         printable(suggestion(name, names)));
  }
  return found - names.begin();
}

bool may_feed(const Type& output, const Type& input) {
  const bool types_differ = output.dtype != DType::Undefined && input.dtype != DType::Undefined &&
                            output.dtype != input.dtype;
  return !types_differ && (!output.shape || !input.shape || output.rank() == input.rank());
}

}  // namespace

Carry::Carry(const Graph& graph, const std::map<std::string, std::string>& inputs_by_output)
    : link_of_input_(graph.inputs().size(), -1), link_of_output_(graph.outputs().size(), -1) {
  std::vector<std::string> inputs, outputs;
  for (const Value* input : graph.inputs()) inputs.push_back(input->name);
  for (const GraphOutput& output : graph.outputs()) outputs.push_back(output.value->name);
  for (const auto& [from, to] : inputs_by_output) {
    const size_t output = place_among(outputs, from, "output"),
                 input = place_among(inputs, to, "input");
    const Type &given = graph.outputs()[output].value->type, &wanted = graph.inputs()[input]->type;
    if (has_input(input)) fail("two outputs are carried to the input '{}'", printable(to));
    if (!may_feed(given, wanted)) {
      fail("cannot carry '{}': {} to '{}': {}", printable(from), printable(to_string(given)),
           printable(to), printable(to_string(wanted)));
    }
    link_of_input_[input] = link_of_output_[output] = static_cast<int>(links_.size());
    links_.push_back({input, output});
  }
  for (size_t output = 0, place = 0; output < outputs.size(); ++output)
    returned_places_.push_back(has_output(output) ? 0 : place++);
}

void Carry::reset() {
  for (Link& link : links_)
    link = {.input = link.input, .output = link.output, .grower = link.grower};
}

TensorView Carry::supply(size_t input) {
  if (!has_input(input)) return {};
  Link& link = links_[link_of_input_[input]];
  link.is_supplied = link.has_value;
  if (!link.has_value) return {};
  return {link.now.dtype, link.now.sizes,
          link.now.place.is_on_device ? nullptr : link.now.place.data};
}

void Carry::find_growers() {
  const Schedule& schedule = *frame_->schedule;
  std::vector<int> reads(schedule.slots.size());
  std::vector<const Step*> reader(schedule.slots.size());
  for (const SlotId slot : schedule.outputs) ++reads[slot];
  for (const Step& step : schedule.steps) {
    for (const SlotId slot : step.inputs) {
      if (slot == kNoSlot) continue;
      ++reads[slot];
      reader[slot] = &step;
    }
  }
  for (Link& link : links_) {
    const SlotId input = schedule.inputs[link.input], output = schedule.outputs[link.output];
    const Step* step =
        input != kNoSlot && reads[input] == 1 && reads[output] == 1 ? reader[input] : nullptr;
    const bool gives_it =
        step && step->kind == Step::Kind::Tuned && std::ranges::count(step->outputs, output) > 0;
    link.grower = gives_it ? step : nullptr;
  }
}

void Carry::begin(Frame& frame, bool is_new) {
  frame_ = &frame;
  if (is_new && !is_empty()) find_growers();
  for (Link& link : links_) {
    if (!link.grower && frame.schedule->inputs[link.input] != kNoSlot) flatten(link);
  }
}

Whereabouts Carry::whereabouts(size_t input) const {
  const Link& link = links_[link_of_input_[input]];
  if (link.grown) return link.grown->place;
  return link.is_supplied ? link.now.place : Whereabouts{input_slot(link).data};
}

bool Carry::has_cache_on_device(const Step& step) const {
  return std::ranges::any_of(links_, [&](const Link& link) {
    return link.grower == &step && link.is_supplied && link.now.place.is_on_device;
  });
}

void Carry::flatten(Link& link) {
  if (!link.is_supplied || link.now.place.room == 0) return;
  link.next.reserve(link.now.dtype, link.now.sizes, false, 0, device);
  link.next.fill_from(link.now.place, device);
  std::swap(link.now, link.next);
  input_slot(link).data = link.now.place.data;
}

CacheRoom* Carry::prepare(const Step& step, const KernelPlan* plan, bool on_device) {
  std::array<Link*, 2> caches{};
  for (Link& link : links_) {
    for (size_t i = 0; link.grower == &step && plan && i < caches.size(); ++i) {
      const size_t slot = plan->cache_inputs[i];
      const bool continues = slot != kNoOperand &&
                             &frame_->slots[step.inputs[slot]] == &input_slot(link) &&
                             &frame_->slots[step.outputs[1 + i]] == &output_slot(link);
      if (continues) caches[i] = &link;
    }
  }
  const bool grows = caches[0] && caches[1];
  for (Link& link : links_) {
    if (link.grower == &step && (!grows || std::ranges::count(caches, &link) == 0)) flatten(link);
  }
  if (!grows) return nullptr;
  grow(caches, on_device);
  return this;
}

void Carry::grow(std::span<Link* const> links, bool on_device) {
  const int64_t needed = output_slot(*links[0]).sizes[2];
  const auto has_room = [&](const Link* link) {
    const Whereabouts& place = link->now.place;
    return link->is_supplied && place.is_on_device == on_device && place.room >= needed &&
           place.room == links[0]->now.place.room;
  };
  const bool stays = std::ranges::all_of(links, has_room);
  constexpr int64_t kLeastSpareRows = 64;
  rows = stays ? links[0]->now.place.room : needed + std::max(needed / 2, kLeastSpareRows);
  for (Link* link : links) {
    Slot &past = input_slot(*link), &present = output_slot(*link);
    if (!stays) {
      link->next.reserve(past.dtype, past.sizes, on_device, rows, device);
      link->next.fill_from(whereabouts(link->input), device);
    }
    link->grown = stays ? &link->now : &link->next;
    past.data = present.data = on_device ? nullptr : link->grown->place.data;
    present.block = Arena::kNoBlock;
  }
}

void Carry::preserve(void* place, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(place);
  earlier_bytes_.insert(earlier_bytes_.end(), first, first + bytes);
  overwritten_.push_back({place, bytes});
}

std::byte* Carry::place(size_t output, const Slot& slot, bool on_device) {
  HeldValue& next = links_[link_of_output_[output]].next;
  next.reserve(slot.dtype, slot.sizes, on_device, 0, device);
  return next.place.data;
}

void Carry::take(size_t output, const Slot& slot, const Whereabouts& from) {
  Link& link = links_[link_of_output_[output]];
  if (link.grown) {
    link.next.sizes = slot.sizes;
    return;
  }
  const bool is_in_place = from.data && from.data == link.next.place.data;
  place(output, slot, from.is_on_device);
  if (!is_in_place) link.next.fill_from(from, device);
}

void Carry::commit() {
  for (Link& link : links_) {
    if (link.grown == &link.now) {
      link.now.sizes = link.next.sizes;
    } else {
      std::swap(link.now, link.next);
      if (link.grown) link.next = {};  // the cache has outgrown it
    }
    link.has_value = true;
  }
  overwritten_.clear();
  roll_back();
}

void Carry::roll_back() {
  const std::byte* earlier = earlier_bytes_.data();
  for (const auto& [place, bytes] : overwritten_) {
    std::memcpy(place, earlier, bytes);
    earlier += bytes;
  }
  overwritten_.clear();
  earlier_bytes_.clear();
  for (Link& link : links_) {
    link.is_supplied = false;
    link.grown = nullptr;
  }
}

}  // namespace rw::runtime
