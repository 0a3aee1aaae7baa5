#include "engine/base/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw {
namespace {

struct Encoding {
  const char* name;
  size_t mark_bytes;
};

Encoding sniff_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return {"UTF-8", 3};
  if (bytes.starts_with("\xff\xfe")) return {"UTF-16LE", 2};
  if (bytes.starts_with("\xfe\xff")) return {"UTF-16BE", 2};
  if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    return {bytes[0] == 0 ? "UTF-16BE" : "UTF-16LE", 0};
  }
  return {"UTF-8", 0};
}

std::string transcode(std::string_view bytes, const char* from, const char* to,
                      const std::string& name) {
  iconv_t opened = iconv_open(to, from);
  if (opened == reinterpret_cast<iconv_t>(-1)) fail("{}: this system cannot decode {}", name, from);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(bytes.size() * 2, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size(), out_left = text.size();
  const bool valid = iconv(opened, &in, &in_left, &out, &out_left) != static_cast<size_t>(-1);
  text.resize(text.size() - out_left);
  if (!valid) {
    const auto line = 1 + std::count(bytes.data(), static_cast<const char*>(in), '\n');
    fail("{}:{}: this is not {} text; save the file as UTF-8", name, line, from);
  }
  return text;
}

}  // namespace

bool needs_decoding(std::string_view bytes) {
  const Encoding encoding = sniff_encoding(bytes);
  return encoding.mark_bytes > 0 || std::string_view(encoding.name) != "UTF-8";
}

std::string decode_text(std::string_view bytes, const std::string& name) {
  const Encoding encoding = sniff_encoding(bytes);
  bytes.remove_prefix(encoding.mark_bytes);
  if (std::string_view(encoding.name) != "UTF-8")
    return transcode(bytes, encoding.name, "UTF-8", name);
  if (std::ranges::any_of(bytes, [](unsigned char byte) { return byte >= 0x80; })) {
    transcode(bytes, "UTF-8", "UTF-16LE", name);  // only to validate
  }
  return std::string(bytes);
}

std::string read_text_file(const std::filesystem::path& path) {
  const std::string name = printable(path.string());
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"));
  if (!file) fail("cannot read {}: {}", name, std::strerror(errno));
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get())) fail("cannot read {}: {}", name, std::strerror(errno));
  return decode_text(bytes, name);
}

}  // namespace rw
