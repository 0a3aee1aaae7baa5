#include "cli/dim_option.h"

#include <charconv>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::cli {

std::map<std::string, int64_t> parse_dims(const std::vector<std::string>& settings) {
  std::map<std::string, int64_t> dims;
  for (const std::string& setting : settings) {
    const size_t equals = setting.rfind('=');
    const char* end = setting.data() + setting.size();
    int64_t size = -1;
    if (equals == std::string::npos || equals == 0 ||
        std::from_chars(setting.data() + equals + 1, end, size).ptr != end || size < 0) {
      fail("--dim takes a name and a size, as in batch=2; found '{}'", printable(setting));
    }
    dims[setting.substr(0, equals)] = size;
  }
  return dims;
}

}  // namespace rw::cli
