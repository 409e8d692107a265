// tiny-ortho slice
#include <fmt/core.h>

#include <map>

#include "commands.hpp"
#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/ortho/volume.hpp"
#include "tiny_ortho/report/contact_sheet.hpp"

#ifdef TINY_ORTHO_DICOM
#include "tiny_ortho/io/dicom.hpp"
#endif

namespace cli {
namespace {

using namespace tiny_ortho;
namespace fs = std::filesystem;

struct SliceRequest {
  std::string folder, out, window, crop, range;
  std::optional<double> at, tilt, fuse, weight;
  Index series = 0;
  bool sheet = false;
};

std::vector<double> numbers_in(const char* flag, const std::string& written, const char* form) {
  std::vector<double> numbers;
  const std::vector<std::string> parts = text::split(written, ',');
  for (const std::string& part : parts) {
    if (const auto number = text::number(text::trimmed(part)); number && std::abs(*number) < 1e9)
      numbers.push_back(*number);
  }
  if (numbers.size() != parts.size() || parts.size() != text::split(form, ',').size())
    throw Misuse(flag, ": expected ", form, ", got '", written, "'");
  return numbers;
}

// Nothing, for an export's viewer, report or thumbnail.
std::optional<Scan> read_scan([[maybe_unused]] const fs::path& file) {
#ifdef TINY_ORTHO_DICOM
  const MappedFile contents = map_file(file);
  try {
    return is_dicom(contents.bytes) && !is_dicom_document(contents.bytes)
               ? std::optional(decode_dicom(contents.bytes))
               : std::nullopt;
  } catch (const Error& error) {
    throw Error("cannot read ", file.string(), ": ", error.what());
  }
#else
  throw Error("this build cannot read DICOM: it was made without TINY_ORTHO_DICOM");
#endif
}

// An export often has a scout or a screenshot beside its volume.
std::vector<Scan> read_series(const SliceRequest& request) {
  const bool is_folder = fs::is_directory(request.folder);
  const std::vector<std::string> files =
      is_folder ? data::find_images(request.folder) : std::vector{request.folder};
  std::vector<std::optional<Scan>> scans(files.size());
  parallel_for(std::ssize(files), [&](Index i) {
    scans[i] = read_scan(is_folder ? fs::path(request.folder) / files[i] : fs::path(files[i]));
  });

  std::map<std::size_t, std::pair<Index, std::vector<Scan>>> by_series;
  for (std::optional<Scan>& scan : scans) {
    if (!scan) continue;
    auto& [slices, members] = by_series[scan->series];
    slices += scan->frames;
    members.push_back(std::move(*scan));
  }
  require(!by_series.empty(), "there are no DICOM images in ", request.folder);
  std::vector<std::pair<Index, std::vector<Scan>>> ranked;
  for (auto& [key, series] : by_series) ranked.push_back(std::move(series));
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& series) { return series.first; });

  std::vector<std::string> choices;
  for (const auto& [slices, members] : ranked)
    choices.push_back(join_text(choices.size() + 1, " has ", slices, " slices"));
  const bool is_evident = ranked.size() == 1 || ranked[0].first > 2 * ranked[1].first;
  require(request.series > 0 ? request.series <= std::ssize(ranked) : is_evident, request.folder,
          " holds ", ranked.size(), " series; choose one with --series: ", text::listed(choices));
  return std::move(ranked[std::max<Index>(request.series, 1) - 1].second);
}

void take_slice(const SliceRequest& request) {
  const auto optional_numbers = [](const char* flag, const std::string& written, const char* form) {
    return written.empty() ? std::vector<double>() : numbers_in(flag, written, form);
  };
  const std::vector<double> levels = optional_numbers("--window", request.window, "CENTRE,WIDTH");
  const std::vector<double> box = optional_numbers("--crop", request.crop, "X,Y,WIDTH,HEIGHT");
  std::vector<double> range = optional_numbers("--range", request.range, "FROM,TO");
  if (!levels.empty() && levels[1] <= 0) throw Misuse("--window: its width must be above 0");
  if (request.weight && !request.fuse) throw Misuse("--weight needs --fuse");
  if (!range.empty() && !request.sheet) throw Misuse("--range needs --sheet");
  if (request.sheet && (request.at || request.fuse))
    throw Misuse("--sheet takes --range, and not --at or --fuse");
  require(!fs::exists(request.out), request.out, " exists already; choose a new name");

  const ortho::Volume volume(read_series(request));
  const GreyWindow window = levels.empty() ? volume.window() : GreyWindow{levels[0], levels[1]};
  const auto slice_at = [&](double height) {
    const Image whole = volume.slice(height, request.tilt.value_or(0), window);
    return box.empty() ? whole
                       : crop(whole, {std::llround(box[0]), std::llround(box[1]),
                                      std::llround(box[2]), std::llround(box[3])});
  };
  fmt::print("{} slices, from 0 to {:.2f} mm; window {:.0f},{:.0f}\n", volume.count(), volume.top(),
             window.centre, window.width);

  if (request.sheet) {
    if (range.empty()) range = {0, volume.top()};
    std::vector<std::pair<std::string, Image>> pictures(std::min<Index>(volume.count(), 25));
    parallel_for(std::ssize(pictures), [&](Index i) {
      const double share = static_cast<double>(i) /
                           static_cast<double>(std::max<std::size_t>(pictures.size() - 1, 1));
      const double height = std::floor(10 * std::lerp(range[0], range[1], share) + 1e-6) / 10;
      pictures[i] = {text::fixed(height, 1), slice_at(height)};
    });
    write_image(request.out, report::contact_sheet(pictures));
    return fmt::print("Wrote {}. Each picture's number is its height, for --at\n", request.out);
  }
  const double height = request.at.value_or(volume.height_of(volume.count() / 2));
  write_image(request.out, request.fuse ? ortho::fuse(slice_at(height), slice_at(*request.fuse),
                                                      request.weight.value_or(0.5))
                                        : slice_at(height));
  fmt::print("Wrote {}, at {:.2f} mm\n", request.out, height);
}

}  // namespace

Job slice_command(const Command& command) {
  const auto request = std::make_shared<SliceRequest>();
  command.option("folder", request->folder,
                 "A folder of DICOM slices, or one file with many frames", true);
  command.option("--out", request->out, "A new .png, .jpg or .bmp file", true);
  command.option("--at", request->at,
                 "The height in mm above the lowest slice; by default, the middle slice");
  command.option("--tilt", request->tilt, "Raise the plane's front edge by this many degrees");
  command.option("--window", request->window, "CENTRE,WIDTH of the values from black to white");
  command.option("--crop", request->crop, "X,Y,WIDTH,HEIGHT in pixels of the slice");
  command.option("--fuse", request->fuse,
                 "Blend with the slice at this second height, for a curved palate");
  command.option("--weight", request->weight,
                 "The second slice's share of that blend; by default 0.5");
  command.flag("--sheet", request->sheet, "Draw a contact sheet of 25 slices to choose from");
  command.option("--range", request->range,
                 "FROM,TO in mm, for the sheet; by default, the whole volume");
  command.count("--series", request->series, 1,
                "Which series, if the folder has several; 1 is the longest");
  return [request](const Hardware& /*hardware*/) { take_slice(*request); };
}

}  // namespace cli
