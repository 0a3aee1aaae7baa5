// Reads a Paddle inference model: a JSON program, and the parameters beside it.

#include "engine/base/text.h"
#include "engine/io/paddle/block_builder.h"
#include "engine/io/paddle/dim_names.h"
#include "engine/io/shared/formats.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/load/op_definition.h"
#include "engine/ops/infer.h"

namespace rw::io {
namespace {

/// Runtimes lag in tuning a new opset's forms of old ops. Export goes past it where it must.
constexpr int64_t kOpsetForPaddle = 18;

OpSet ops_for_paddle(const OpSet& given) {
  OpSet own;
  for (const Schema* schema : given.schemas()) {
    if (lang::target_of(*schema).empty()) own.take(schema->name.str(), given);
  }
  for (const auto& extension : given.extensions()) own.put(extension);
  OpSet ops = lang::foreign_pack_ops("paddle");
  ops.merge(own);
  return ops;
}

}  // namespace

Model read_paddle(const MappedFile& file, const std::filesystem::path& path, const OpSet& given) {
  paddle::Block program;
  read_json(file.bytes(), printable(path.string()),
            [&](Json root) { program = paddle::decode_program(root); });
  Model model{.ops = ops_for_paddle(given), .opsets = {{"ai.onnx", kOpsetForPaddle}}};
  paddle::Import import{model.ops, paddle::read_parameters(program, path)};
  model.graph = paddle::build_graph(program, import);
  import.missing.raise();
  paddle::name_input_dims(model);
  infer_model(model);
  return model;
}

}  // namespace rw::io
