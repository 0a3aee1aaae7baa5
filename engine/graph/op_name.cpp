#include "engine/graph/op_name.h"

#include <deque>
#include <mutex>
#include <unordered_map>

namespace rw {

OpName::OpName(std::string_view text) {
  struct Table {
    std::mutex mutex;
    std::deque<Entry> entries;
    std::unordered_map<std::string_view, const Entry*> by_text;
  };
  static Table& table = *new Table();  // outlives all statics
  const std::lock_guard lock(table.mutex);
  if (const auto found = table.by_text.find(text); found != table.by_text.end()) {
    entry_ = found->second;
    return;
  }
  table.entries.push_back({std::string(text), static_cast<uint32_t>(table.entries.size())});
  entry_ = &table.entries.back();
  table.by_text.emplace(entry_->text, entry_);
}

}  // namespace rw
