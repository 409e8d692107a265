// DICOM, through GDCM. Including this anywhere in a program teaches `read_image` the format. Link
// tiny_ortho::dicom. Only pixels, geometry and display settings are read: nothing about the
// patient.
#pragma once

#include <gdcmImageApplyLookupTable.h>
#include <gdcmPixmapReader.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmTrace.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/dicom_copy.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/io/scan.hpp"

namespace tiny_ortho {
namespace detail {

inline std::string dicom_bytes(const gdcm::DataSet& data, std::uint16_t group,
                               std::uint16_t element) {
  const gdcm::ByteValue* value = data.GetDataElement(gdcm::Tag(group, element)).GetByteValue();
  return value != nullptr && value->GetLength() > 0
             ? std::string(value->GetPointer(), value->GetLength())
             : "";
}

// A list of decimal strings, up to the first that is no number.
inline std::vector<double> dicom_numbers(const gdcm::DataSet& data, std::uint16_t group,
                                         std::uint16_t element) {
  std::vector<double> numbers;
  for (const std::string& part : text::split(dicom_bytes(data, group, element), '\\')) {
    const std::optional<double> number =
        text::number(text::replaced(text::trimmed(part.substr(0, part.find('\0'))), "+", ""));
    if (!number) break;
    numbers.push_back(*number);
  }
  return numbers;
}

inline std::optional<double> dicom_number(const gdcm::DataSet& data, std::uint16_t group,
                                          std::uint16_t element) {
  const std::vector<double> numbers = dicom_numbers(data, group, element);
  return numbers.empty() ? std::nullopt : std::optional(numbers.front());
}

// An item of a sequence; empty if there is none.
inline gdcm::DataSet dicom_item(const gdcm::DataSet& data, std::uint16_t group,
                                std::uint16_t element, std::size_t item = 0) {
  if (!data.FindDataElement(gdcm::Tag(group, element))) return {};
  const auto items = data.GetDataElement(gdcm::Tag(group, element)).GetValueAsSQ();
  return items != nullptr && item < items->GetNumberOfItems()
             ? items->GetItem(item + 1).GetNestedDataSet()
             : gdcm::DataSet();
}

// Enhanced files keep a setting in a sequence, which is the first frame's own or shared by all.
inline gdcm::DataSet dicom_setting(const gdcm::DataSet& data, std::uint16_t group,
                                   std::uint16_t element) {
  for (const gdcm::DataSet& settings :
       {dicom_item(data, 0x5200, 0x9230), dicom_item(data, 0x5200, 0x9229)}) {
    if (settings.FindDataElement(gdcm::Tag(group, element)))
      return dicom_item(settings, group, element);
  }
  return {};
}

// Numbers that a file has either among its own elements, or in the sequence of such a setting.
inline std::vector<double> dicom_own_or_setting(const gdcm::DataSet& data, std::uint16_t group,
                                                std::uint16_t element, std::uint16_t sequence) {
  const std::vector<double> own = dicom_numbers(data, group, element);
  return own.empty() ? dicom_numbers(dicom_setting(data, group, sequence), group, element) : own;
}

// The first item of a modality or display sequence, in group 0028.
inline std::optional<LookUp> dicom_look_up(const gdcm::DataSet& data, std::uint16_t element,
                                           bool is_signed) {
  const gdcm::DataSet item = dicom_item(data, 0x0028, element);
  if (item.IsEmpty()) return std::nullopt;
  const std::string descriptor = dicom_bytes(item, 0x0028, 0x3002);
  const std::string entries = dicom_bytes(item, 0x0028, 0x3006);
  std::array<std::uint16_t, 3> facts{};  // entries, the value of the first, and bits
  require(descriptor.size() == sizeof facts, "its look-up table has no description");
  std::memcpy(facts.data(), descriptor.data(), sizeof facts);
  const std::size_t count = facts[0] == 0 ? 65536 : facts[0];
  const std::size_t width = entries.size() >= 2 * count ? 2 : 1;
  require(entries.size() >= count && facts[2] >= 1 && facts[2] <= 16,
          "its look-up table is damaged");
  LookUp table{is_signed ? static_cast<std::int16_t>(facts[1]) : facts[1], (1 << facts[2]) - 1,
               std::vector<std::uint16_t>(count)};
  for (std::size_t i = 0; i < count; ++i)
    std::memcpy(&table.entries[i], &entries[i * width], width);
  return table;
}

// Bits above those stored may hold anything.
inline std::vector<float> dicom_values(const gdcm::Pixmap& image, const std::vector<char>& buffer) {
  const gdcm::PixelFormat& format = image.GetPixelFormat();
  const std::size_t width = format.GetBitsAllocated() / 8;
  const std::int64_t range = std::int64_t{1} << format.GetBitsStored();
  std::vector<float> values(buffer.size() / width);
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::uint32_t word = 0;
    if (width == 2) std::memcpy(&word, &buffer[2 * i], 2);
    if (width != 2) std::memcpy(&word, &buffer[width * i], width);
    const std::int64_t value = word & (range - 1);
    values[i] = static_cast<float>(
        format.GetPixelRepresentation() == 1 && value >= range / 2 ? value - range : value);
  }
  return values;
}

// As RGB, with each pixel's channels side by side.
inline void dicom_colours(const gdcm::Pixmap& image, Scan& scan) {
  const Index pixels = scan.width * scan.height;
  const std::vector<float> stored = scan.values;
  const bool has_planes = image.GetPlanarConfiguration() == 1;
  const gdcm::PhotometricInterpretation::PIType colours = image.GetPhotometricInterpretation();
  const bool is_ybr = colours == gdcm::PhotometricInterpretation::YBR_FULL ||
                      colours == gdcm::PhotometricInterpretation::YBR_FULL_422;
  for (Index i = 0; i < pixels * scan.frames; ++i) {
    float* const rgb = &scan.values[3 * i];
    for (Index c = 0; has_planes && c < 3; ++c)
      rgb[c] = stored[(i / pixels * 3 + c) * pixels + i % pixels];
    if (!is_ybr) continue;
    const float luma = rgb[0];
    const float blue = rgb[1] - 128;
    const float red = rgb[2] - 128;
    rgb[0] = luma + 1.402F * red;
    rgb[1] = luma - 0.344136F * blue - 0.714136F * red;
    rgb[2] = luma + 1.772F * blue;
  }
}

inline void dicom_greys(const gdcm::DataSet& data, const gdcm::Pixmap& image, Scan& scan) {
  const bool is_signed = image.GetPixelFormat().GetPixelRepresentation() == 1;
  const auto rescaling = [&](std::uint16_t element, double otherwise) {
    const std::vector<double> numbers = dicom_own_or_setting(data, 0x0028, element, 0x9145);
    return numbers.empty() ? otherwise : numbers.front();
  };
  const double slope = rescaling(0x1053, 1);
  const double intercept = rescaling(0x1052, 0);
  require(std::abs(slope) < 1e20 && std::abs(intercept) < 1e20, "its rescaling is damaged");
  const std::optional<LookUp> modality = dicom_look_up(data, 0x3000, is_signed);
  for (float& value : scan.values)
    value = static_cast<float>(modality ? (*modality)(value) : value * slope + intercept);
  if (is_signed || modality || slope != 1 || intercept != 0) scan.bits = 0;

  scan.look_up = dicom_look_up(data, 0x3010, is_signed || intercept < 0);
  const gdcm::DataSet enhanced = dicom_setting(data, 0x0028, 0x9132);
  const gdcm::DataSet& display = enhanced.IsEmpty() ? data : enhanced;
  const std::optional<double> centre = dicom_number(display, 0x0028, 0x1050);
  const double width = dicom_number(display, 0x0028, 0x1051).value_or(0);
  const std::string curve = dicom_bytes(display, 0x0028, 0x1056);
  if (centre && width > 0) {
    using enum GreyWindow::Curve;
    scan.window = {*centre, width,
                   curve.starts_with("SIGMOID")        ? sigmoid
                   : curve.starts_with("LINEAR_EXACT") ? exact
                                                       : linear};
  }
  scan.is_inverted =
      image.GetPhotometricInterpretation() == gdcm::PhotometricInterpretation::MONOCHROME1;
}

// Whatever the file's class, since CBCT exports often put a CT's fields in another.
inline void dicom_geometry(const gdcm::DataSet& data, Scan& scan) {
  if (const auto origin = dicom_own_or_setting(data, 0x0020, 0x0032, 0x9113); origin.size() == 3)
    std::ranges::copy(origin, scan.origin.begin());
  if (const auto axes = dicom_own_or_setting(data, 0x0020, 0x0037, 0x9116); axes.size() == 6) {
    scan.across = {axes[0], axes[1], axes[2]};
    scan.down = {axes[3], axes[4], axes[5]};
  }
  const auto is_spacing = [](const std::vector<double>& pixel) {
    return pixel.size() == 2 && pixel[0] > 0 && pixel[1] > 0;
  };
  // One that is not positive stays, unless a better one is found, so that a volume is refused.
  if (const auto pixel = dicom_own_or_setting(data, 0x0028, 0x0030, 0x9110); pixel.size() == 2)
    scan.spacing = {pixel[1], pixel[0], 1};
  // Each counts for more than the one before: a scanned film's, the detector's, the patient's.
  const gdcm::DataSet enhanced = dicom_setting(data, 0x0028, 0x9110);
  for (const auto& pixel :
       {dicom_numbers(data, 0x0018, 0x2010), dicom_numbers(enhanced, 0x0028, 0x0030)}) {
    if (is_spacing(pixel)) scan.spacing = {pixel[1], pixel[0], 1};
  }
  for (const auto& pixel :
       {dicom_numbers(data, 0x0018, 0x1164), dicom_numbers(data, 0x0028, 0x0030)}) {
    if (!is_spacing(pixel)) continue;
    scan.spacing = {pixel[1], pixel[0], 1};
    scan.stated_spacing = {pixel[1], pixel[0]};
  }
  for (const gdcm::DataSet* place : {&enhanced, &data}) {
    scan.spacing[2] = dicom_number(*place, 0x0018, 0x0088)
                          .value_or(dicom_number(*place, 0x0018, 0x0050).value_or(scan.spacing[2]));
  }
  for (Index frame = 0; frame < scan.frames; ++frame) {
    const std::vector<double> origin = dicom_numbers(
        dicom_item(dicom_item(data, 0x5200, 0x9230, frame), 0x0020, 0x9113), 0x0020, 0x0032);
    if (origin.size() != 3) return scan.frame_origins.clear();
    scan.frame_origins.push_back({origin[0], origin[1], origin[2]});
  }
}

inline Scan scan_of(const gdcm::DataSet& data, const gdcm::Pixmap& image) {
  const gdcm::PixelFormat& format = image.GetPixelFormat();
  Scan scan;
  scan.width = image.GetColumns();
  scan.height = image.GetRows();
  scan.frames = image.GetNumberOfDimensions() == 3 ? image.GetDimension(2) : 1;
  scan.channels = format.GetSamplesPerPixel();
  scan.bits = format.GetBitsStored();
  const int allocated = format.GetBitsAllocated();
  require((scan.channels == 1 || scan.channels == 3) &&
              (allocated == 8 || allocated == 16 || allocated == 32) && scan.bits <= allocated,
          "DICOM with ", scan.channels, " samples of ", allocated, " bits is not supported");
  if (scan.bits > 16) scan.bits = 0;
  std::vector<char> buffer(image.GetBufferLength());
  require(std::ssize(buffer) ==
                  scan.width * scan.height * scan.frames * scan.channels * allocated / 8 &&
              image.GetBuffer(buffer.data()),
          "its pixels are damaged, or in an encoding that is not supported");
  scan.values = dicom_values(image, buffer);
  if (scan.channels == 3) dicom_colours(image, scan);
  if (scan.channels == 1) dicom_greys(data, image, scan);

  dicom_geometry(data, scan);
  scan.series = std::hash<std::string>()(dicom_bytes(data, 0x0020, 0x000E));
  return scan;
}

}  // namespace detail

inline Scan decode_dicom(std::string_view file) try {
  [[maybe_unused]] static const bool silenced =
      (gdcm::Trace::SetWarning(false), gdcm::Trace::SetError(false), true);
  std::istringstream stream{detail::checked_dicom_copy(file)};
  gdcm::PixmapReader reader;
  reader.SetStream(stream);
  require(reader.Read(), "the DICOM file is damaged, or holds no image");
  const gdcm::Pixmap& image = reader.GetPixmap();
  if (image.GetPhotometricInterpretation() != gdcm::PhotometricInterpretation::PALETTE_COLOR) {
    return detail::scan_of(reader.GetFile().GetDataSet(), image);
  }
  gdcm::ImageApplyLookupTable palette;
  palette.SetInput(image);
  require(palette.Apply(), "its palette is damaged");
  return detail::scan_of(reader.GetFile().GetDataSet(), palette.GetOutputAsPixmap());
} catch (const gdcm::Exception&) {
  throw Error("the DICOM file is damaged");
}

inline const bool reads_dicom = add_image_format(
    {"DICOM", is_dicom, [](std::string_view file) { return as_displayed(decode_dicom(file)); },
     [](std::string_view file) { return decode_dicom(file).stated_spacing; }});

}  // namespace tiny_ortho
