// The sizes and thresholds of a Keypoint R-CNN.
#pragma once

#include <algorithm>
#include <string>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho::detection {

/// The defaults are those of torchvision's keypointrcnn_resnet50_fpn.
struct Config {
  Index keypoints = 17;
  std::string backbone = "resnet50";
  /// Whether the backbone's norms, stem and first stage stay fixed. That suits pretrained weights.
  bool frozen_start = true;
  double norm_epsilon = 1e-5;
  Index pyramid_width = 256;
  bool aligned = false;  ///< see RoiAlignOptions

  Index finest_anchors = 2;         ///< the first level that proposes boxes, from 2 to 6
  Index training_proposals = 2000;  ///< for each level, and then for the whole image
  Index proposals = 1000;
  Index anchor_samples = 256;

  Index region_samples = 512;
  Index box_width = 1024;
  Index detections = 100;
  double least_score = 0.05;

  Index keypoint_regions = 128;  ///< the most that an image trains on
  Index coarsest_keypoints = 5;  ///< the last level that the keypoint head reads, from 2 to 5
  Index keypoint_side = 14;      ///< of its grid; a heat map's is four times that
  Index keypoint_width = 512;
  Index keypoint_depth = 8;
  /// If not 0, a target is a Gaussian of this deviation, in cells, in place of one cell. A heat map
  /// is then read by its centre of mass round the peak, to a fraction of a cell.
  double spread = 0;

  void check() const {
    require_within("detector: keypoints", keypoints, 1, 1000);
    require_within("detector: finest_anchors", finest_anchors, 2, 6);
    require_within("detector: coarsest_keypoints", coarsest_keypoints, 2, 5);
    require_within("detector: keypoint_side", keypoint_side, 1, 128);
    require_within("detector: keypoint_depth", keypoint_depth, 1, 32);
    for (const Index width : {pyramid_width, box_width, keypoint_width})
      require_within("detector: widths", width, 1, 4096);
    // Suppression compares every pair of boxes.
    for (const Index count :
         {training_proposals, proposals, anchor_samples, region_samples, keypoint_regions})
      require_within("detector: counts", count, 1, 10000);
    require_within("detector: detections", detections, 1, 1000);
    // No weight's shape bounds this, so a small file could otherwise ask for terabytes.
    require_within("detector: values in the keypoint head",
                   detections * keypoint_side * keypoint_side *
                       std::max({pyramid_width, keypoint_width, 16 * keypoints}),
                   1, Index{1} << 29);
    require(spread >= 0 && spread <= 100 && norm_epsilon >= 0,
            "detector: its spread or epsilon is out of range");
  }
};

/// For images that each show one large object, such as a head. Few proposals find it, and the work
/// goes into a fine grid over it.
inline Config light_config(Index keypoints) {
  return {.keypoints = keypoints,
          .backbone = "resnet18",
          .pyramid_width = 96,
          .aligned = true,
          .finest_anchors = 3,
          .training_proposals = 100,
          .proposals = 20,
          .anchor_samples = 64,
          .region_samples = 32,
          .box_width = 256,
          .detections = 1,
          .keypoint_regions = 2,
          .coarsest_keypoints = 2,
          .keypoint_side = 40,
          .keypoint_width = 96,
          .keypoint_depth = 4,
          .spread = 1.5};
}

/// Calls `visit(name, field)` for each field. A model's file holds them by these names.
template <class Visit>
void for_each_field(Config& config, const Visit& visit) {
  visit("keypoints", config.keypoints);
  visit("backbone", config.backbone);
  visit("frozen_start", config.frozen_start);
  visit("norm_epsilon", config.norm_epsilon);
  visit("pyramid_width", config.pyramid_width);
  visit("aligned", config.aligned);
  visit("finest_anchors", config.finest_anchors);
  visit("training_proposals", config.training_proposals);
  visit("proposals", config.proposals);
  visit("anchor_samples", config.anchor_samples);
  visit("region_samples", config.region_samples);
  visit("box_width", config.box_width);
  visit("detections", config.detections);
  visit("least_score", config.least_score);
  visit("keypoint_regions", config.keypoint_regions);
  visit("coarsest_keypoints", config.coarsest_keypoints);
  visit("keypoint_side", config.keypoint_side);
  visit("keypoint_width", config.keypoint_width);
  visit("keypoint_depth", config.keypoint_depth);
  visit("spread", config.spread);
}

}  // namespace tiny_ortho::detection
