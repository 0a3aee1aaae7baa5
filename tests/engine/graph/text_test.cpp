#include "engine/base/text.h"

#include <doctest/doctest.h>

TEST_CASE("a name cannot drive a terminal, or turn the text around it") {
  const std::string right_to_left{'\xe2', '\x80', '\xae'};
  CHECK(rw::printable("a\x1b[2J") == "a\\x1b[2J");
  CHECK(rw::printable("a" + right_to_left + "b") == "a\\u202eb");
  CHECK(rw::printable("é – 名") == "é – 名");
}
