// Ops that resample and rearrange images.

#include <cmath>
#include <numeric>

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

/// `floor(size * scale)`; unknown where the precision of the product decides it.
Dim scaled_size(Dim size, double scale) {
  constexpr int64_t kDenominator = 64;
  if (!(scale > 0)) fail("each scale must be positive");
  if (size.is_constant()) {
    const double exact = static_cast<double>(size.value()) * scale;
    const bool agreed =
        exact < 0x1p62 && std::floor(exact) == std::floor(static_cast<float>(exact));
    return agreed ? Dim(static_cast<int64_t>(exact)) : Dim::unknown();
  }
  const double numerator = scale * kDenominator;
  if (numerator != std::floor(numerator) || numerator > 0x1p20) return Dim::unknown();
  const int64_t common = std::gcd(static_cast<int64_t>(numerator), kDenominator);
  return floor_div(size * (static_cast<int64_t>(numerator) / common), kDenominator / common);
}

/// The new sizes of the `axes` of `shape`, from the scales in input `slot`.
Elements scaled_sizes(const Inference& in, size_t slot, const std::vector<size_t>& axes) {
  const std::optional<std::vector<double>> scales = in.numbers(slot);
  if (!scales) return unknown_shape(axes.size());
  if (scales->size() != axes.size()) fail("has {} scales for {} axes", scales->size(), axes.size());
  Elements sizes;
  for (size_t i = 0; i < axes.size(); ++i) {
    sizes.push_back(scaled_size((*in.shape(0))[axes[i]], (*scales)[i]));
  }
  return sizes;
}

std::vector<size_t> image_axes(const Inference& in) {
  const size_t rank = in.shape(0)->size();
  if (const Ints* given = in.given<Ints>("axes")) return checked_axes(*given, rank);
  std::vector<size_t> all(rank);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void set_image_sizes(Inference& in, const std::vector<size_t>& axes, const Elements& sizes) {
  if (sizes.size() != axes.size()) fail("has {} sizes for {} axes", sizes.size(), axes.size());
  Shape shape = *in.shape(0);
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  in.set_shape(std::move(shape));
}

void infer_resize(Inference& in) {
  if (!in.has(2) && !in.has(3)) fail("needs 'scales' or 'sizes'");
  if (!in.shape(0)) return;
  const std::vector<size_t> axes = image_axes(in);
  // An empty tensor stands for an absent one.
  const bool by_sizes = in.has(3) && !(in.shape(3) && product(*in.shape(3)) == 0);
  // Runtimes disagree on whether the crop scales the size.
  const bool cropped = in.text("coordinate_transformation_mode") == "tf_crop_and_resize";
  if (by_sizes && in.elements(3) && in.text("keep_aspect_ratio_policy") == "stretch") {
    set_image_sizes(in, axes, *in.elements(3));
  } else {
    const bool unknown = by_sizes || cropped;
    set_image_sizes(in, axes, unknown ? unknown_shape(axes.size()) : scaled_sizes(in, 2, axes));
  }
}

void infer_upsample(Inference& in) {
  if (in.shape(0)) set_image_sizes(in, image_axes(in), scaled_sizes(in, 1, image_axes(in)));
}

void infer_center_crop_pad(Inference& in) {
  if (!in.shape(0)) return;
  const std::vector<size_t> axes = image_axes(in);
  set_image_sizes(in, axes, in.elements(1) ? *in.elements(1) : unknown_shape(axes.size()));
}

Dim size_in_blocks(Dim size, Dim block) {
  if (size.is_constant() && !exact_div(size, block)) {
    fail("a size of {} is no multiple of {}", size.value(), to_string(block));
  }
  return floor_div(size, block);
}

void infer_block_move(Inference& in, bool to_space) {
  const Dim block = in.integer("blocksize");
  if (block.value() < 1) fail("'blocksize' must be at least 1");
  const Shape x = in.shape(0, 4, 4) ? *in.shape(0) : unknown_shape(4);
  if (to_space) {
    in.set_shape({x[0], size_in_blocks(x[1], block * block), x[2] * block, x[3] * block});
  } else {
    in.set_shape(
        {x[0], x[1] * block * block, size_in_blocks(x[2], block), size_in_blocks(x[3], block)});
  }
}

void infer_grid_sample(Inference& in) {
  const Shape* input = in.shape(0, 3);
  const Shape* grid = input ? in.shape(1, input->size(), input->size()) : nullptr;
  if (!grid) return;
  Shape shape{same_size(input->front(), grid->front(), "the batch sizes"), (*input)[1]};
  shape.insert(shape.end(), grid->begin() + 1, grid->end() - 1);
  in.set_shape(std::move(shape));
}

void infer_affine_grid(Inference& in) {
  if (!in.elements(1)) return;
  Shape shape = *in.elements(1);
  if (shape.size() != 4 && shape.size() != 5) fail("'size' must have 4 or 5 entries");
  shape.erase(shape.begin() + 1);
  shape.emplace_back(std::ssize(shape) - 1);
  in.set_shape(std::move(shape));
}

void infer_columns_to_image(Inference& in) {
  const Shape* input = in.shape(0, 3, 3);
  const Elements *image = in.elements(1), *block = in.elements(2);
  if (!input || !image || !block) return;
  Shape shape{input->front(), size_in_blocks((*input)[1], product(*block))};
  shape.insert(shape.end(), image->begin(), image->end());
  in.set_shape(std::move(shape));
}

void set_region_shape(Inference& in, Dim height, Dim width) {
  const Shape *input = in.shape(0, 4, 4), *regions = in.shape(1, 2, 2);
  if (input && regions) in.set_shape({regions->front(), (*input)[1], height, width});
}

void infer_max_roi_pool(Inference& in) {
  const Ints& pooled = *in.given<Ints>("pooled_shape");
  if (pooled.size() != 2) fail("'pooled_shape' needs 2 entries, not {}", pooled.size());
  set_region_shape(in, pooled[0], pooled[1]);
}

void infer_roi_align(Inference& in) {
  set_region_shape(in, in.integer("output_height"), in.integer("output_width"));
}

void infer_suppression(Inference& in) { in.set_shape({Dim::unknown(), 3}); }

constexpr StandardOps kImageOps[] = {
    {"Resize@10 (X: T=any, roi?: float, scales?: f32, sizes?: i64; "
     "mode: {nearest linear cubic} = nearest, axes: ints of input, antialias: int = 0, "
     "coordinate_transformation_mode: {half_pixel half_pixel_symmetric pytorch_half_pixel "
     "align_corners asymmetric tf_half_pixel_for_nn tf_crop_and_resize} = half_pixel, "
     "nearest_mode: {round_prefer_floor round_prefer_ceil floor ceil} = round_prefer_floor, "
     "keep_aspect_ratio_policy: {stretch not_larger not_smaller} = stretch, "
     "cubic_coeff_a: float = -0.75, exclude_outside: int = 0, extrapolation_value: float = 0) "
     "-> Y: T",
     infer_resize},
    {"Upsample@1 (X: T=any, scales: f32; mode: string = nearest) -> Y: T", infer_upsample},
    {"CenterCropPad@18 (input_data: T=any, shape: index; axes: ints of input) -> output_data: T",
     infer_center_crop_pad},
    {"DepthToSpace@1 (input: T=any; blocksize: int!, mode: {DCR CRD} = DCR) -> output: T",
     [](Inference& in) { infer_block_move(in, true); }},
    {"SpaceToDepth@1 (input: T=any; blocksize: int!, mode: {DCR CRD} = DCR) -> output: T",
     [](Inference& in) { infer_block_move(in, false); }},
    {"GridSample@16 (X: T=any, grid: float; align_corners: int = 0, mode: string = linear, "
     "padding_mode: {zeros border reflection} = zeros) -> Y: T",
     infer_grid_sample},
    {"AffineGrid@20 (theta: T=float, size: i64; align_corners: int = 0) -> grid: T",
     infer_affine_grid},
    {"Col2Im@18 (input: T=any, image_shape: i64, block_shape: i64; strides: ints, pads: ints, "
     "dilations: ints) -> output: T",
     infer_columns_to_image},
    {"MaxRoiPool@1 (X: T=float, rois: T; pooled_shape: ints!, spatial_scale: float = 1) -> Y: T",
     infer_max_roi_pool},
    {"RoiAlign@10 (X: T=float, rois: T, batch_indices: i64; mode: {avg max} = avg, "
     "coordinate_transformation_mode: {half_pixel output_half_pixel} = half_pixel, "
     "output_height: int = 1, output_width: int = 1, sampling_ratio: int = 0, "
     "spatial_scale: float = 1) -> Y: T",
     infer_roi_align},
    {"NonMaxSuppression@10 (boxes: f32, scores: f32, max_output_boxes_per_class?: i64, "
     "iou_threshold?: f32, score_threshold?: f32; center_point_box: int = 0) "
     "-> selected_indices: i64",
     infer_suppression},
    {"ImageDecoder@20 (encoded_stream: u8; pixel_format: {RGB BGR Grayscale} = RGB) -> image: u8",
     [](Inference& in) { in.set_shape(unknown_shape(3)); }},
};

}  // namespace

OpFamily image_family() { return kImageOps; }

}  // namespace rw
