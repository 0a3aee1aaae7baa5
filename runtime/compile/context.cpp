#include "runtime/compile/context.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/lang/load/definitions.h"

namespace rw::runtime {
namespace {

const Body* shipped_body(const std::string& name, bool of_extension) {
  if (of_extension) {
    const Extension* extension = lang::shipped_ops().find_extension(name);
    return extension ? extension->body.get() : nullptr;
  }
  const Schema* schema = lang::shipped_ops().find(name);
  return schema ? schema->body.get() : nullptr;
}

}  // namespace

CompileContext::CompileContext(OpSet model_ops, const CompileOptions& compile_options,
                               Backends given)
    : ops(std::move(model_ops)),
      options(compile_options),
      backends(std::move(given)),
      workers(options.threads) {
  if (backends.device) device = std::make_unique<DeviceModel>(std::move(backends.device));
  if (!backends.register_host_kernels) return;
  for (const KernelDef& kernel : options.kernels) add(kernel);
  if (device) device->backend().register_kernels(*this);
  backends.register_host_kernels(*this);
}

void CompileContext::add(KernelDef kernel) {
  if (kernel.api_version != kKernelApiVersion) {
    fail("a kernel was built for version {} of the kernel interface; this is version {}",
         kernel.api_version, kKernelApiVersion);
  }
  if (!kernel.bind) fail("the kernel '{}' has no bind function", kernel.name);
  if (kernel.device == "cpu" || (device && kernel.device == "cuda"))
    kernels_[kernel.op].push_back(std::move(kernel));
}

bool CompileContext::computes_body(const KernelDef& kernel, const std::string& name,
                                   const Body& body, uint64_t expected) {
  if (expected == kShippedBody) {
    const Body* shipped = shipped_body(name, name != kernel.op);
    if (shipped) expected = shipped->fingerprint;
  }
  if (expected == body.fingerprint) return true;
  add_notice(fmt::format(
      "{} is defined differently (fingerprint {:#018x}) from what its kernel computes, so its "
      "body runs instead",
      printable(name), body.fingerprint));
  return false;
}

void CompileContext::add_notice(std::string notice) {
  if (std::ranges::find(notices, notice) == notices.end()) notices.push_back(std::move(notice));
}

std::vector<const KernelDef*> CompileContext::kernels_for(const Node& node) {
  const auto found = kernels_.find(node.op.str());
  if (found == kernels_.end()) return {};
  const Schema& schema = *ops.find(node.op);
  const std::vector<const Extension*> extensions = ops.extensions_on(node);
  std::vector<const KernelDef*> fitting;
  for (const KernelDef& kernel : found->second) {
    const auto computes_extension = [&](const Extension* extension) {
      const auto taken =
          std::ranges::find(kernel.extensions, extension->name, &KernelExtension::name);
      return taken != kernel.extensions.end() &&
             computes_body(kernel, extension->name, *extension->body, taken->fingerprint);
    };
    if (!std::ranges::all_of(additions_in_use(node, schema), [&](std::string_view name) {
          return std::ranges::count(kernel.additions, name) > 0;
        }))
      continue;
    if (schema.is_fused() && !computes_body(kernel, kernel.op, *schema.body, kernel.fingerprint))
      continue;
    if (std::ranges::all_of(extensions, computes_extension)) fitting.push_back(&kernel);
  }
  return fitting;
}

std::shared_ptr<const void> CompileContext::shared_form(
    const Tensor& constant, std::string_view form,
    absl::FunctionRef<std::shared_ptr<const void>()> make) {
  for (const SharedForm& known : forms_) {
    if (known.constant.shares_bytes_with(constant) && known.constant.sizes() == constant.sizes() &&
        known.form == form) {
      return known.made;
    }
  }
  std::shared_ptr<const void> made = make();
  forms_.push_back({constant, std::string(form), made});
  return made;
}

bool CompileContext::follows_from_inputs(Dim dim) const {
  return dim.is_constant() || std::ranges::all_of(dim.symbols(), [&](Dim symbol) {
           return input_symbols.contains(*symbol.symbol_name());
         });
}

}  // namespace rw::runtime
