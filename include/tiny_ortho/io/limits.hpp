// The most that a file may hold or ask for. Each is well above what real data has, and bounds the
// time and memory that a damaged or hostile file can take. Image::max_pixels is one more.
#pragma once

#include <algorithm>
#include <string_view>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho::limits {

struct Limit {
  Index most;
  const char* unit;

  void check(Index count) const {
    require(count <= most, "it has ", count, " ", unit, ", which is over the limit of ", most);
  }
};

inline constexpr Limit image_bytes{(Index{1} << 31) - 1, "bytes"};
inline constexpr Limit jpeg_scans{500, "scans"};  // each is a pass over the whole image
inline constexpr Limit dicom_samples{Index{1} << 30, "samples in its frames"};
inline constexpr Limit inflated_bytes{Index{1} << 30, "bytes once unpacked"};
inline constexpr Limit dicom_nesting{8, "levels of nesting"};

inline constexpr Limit json_bytes{Index{32} << 20, "bytes of JSON"};
inline constexpr Limit json_values{5'000'000, "JSON values"};
inline constexpr Limit json_nesting{32, "levels of nesting"};

inline constexpr Limit tensors{100'000, "tensors"};
inline constexpr Limit classes{100'000, "classes"};
inline constexpr Limit input_pixels{Index{4096} * 4096, "pixels in its input"};

inline constexpr Limit sub_policies{1000, "sub-policies"};
inline constexpr Limit policy_stages{64, "stages in a sub-policy"};
inline constexpr Limit policy_choices{100, "choices in a stage"};

inline constexpr Limit table_bytes{Index{256} << 20, "bytes"};
inline constexpr Limit table_lines{2'000'000, "lines"};
inline constexpr Limit table_columns{16'384, "columns"};
inline constexpr Limit table_cells{10'000'000, "cells"};
inline constexpr Limit cell_bytes{100'000, "bytes in a cell"};
/// A dataset keeps the headings with each of its rows.
inline constexpr Limit heading_bytes{Index{1} << 30, "bytes of headings, counted for each row"};

inline constexpr Limit landmarks{1000, "landmarks"};
inline constexpr Limit landmark_points{10'000'000, "points, counting missing ones"};
inline constexpr Limit name_bytes{1000, "bytes in a name"};
inline constexpr Limit path_bytes{4096, "bytes in a path"};
inline constexpr Limit path_folders{64, "folders in a path"};

/// For an image's path in a table or an annotation, whose every ending may be searched for.
inline void check_path(std::string_view path) {
  path_bytes.check(std::ssize(path));
  path_folders.check(std::ranges::count(path, '/') + std::ranges::count(path, '\\'));
  require(path.find('\0') == std::string_view::npos, "it has a null character in a path");
}

}  // namespace tiny_ortho::limits
