// The yardstick for large graphs: prints the seconds that nlohmann_json takes to parse a file.

#include <fmt/format.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "engine/base/text_file.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string text = rw::read_text_file(argv[1]);
  const auto start = std::chrono::steady_clock::now();
  const nlohmann::json document = nlohmann::json::parse(text);
  fmt::print("{}\n",
             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return document.empty() ? 1 : 0;
}
