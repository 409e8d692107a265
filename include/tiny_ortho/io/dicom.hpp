// DICOM, through GDCM. Including this anywhere in a program teaches `read_image` the format. Link
// tiny_ortho::dicom. Only pixels, geometry and display settings are read: nothing about the
// patient.
#pragma once

#include <gdcmImageApplyLookupTable.h>
#include <gdcmImageReader.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmTrace.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/core/text.hpp"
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

// The first of a list of decimal strings.
inline std::optional<double> dicom_number(const gdcm::DataSet& data, std::uint16_t group,
                                          std::uint16_t element) {
  const std::string first = text::split(dicom_bytes(data, group, element), '\\').front();
  return text::number(text::replaced(text::trimmed(first.substr(0, first.find('\0'))), "+", ""));
}

// The first item of a modality or display sequence, in group 0028.
inline std::optional<LookUp> dicom_look_up(const gdcm::DataSet& data, std::uint16_t element,
                                           bool is_signed) {
  if (!data.FindDataElement(gdcm::Tag(0x0028, element))) return std::nullopt;
  const auto items = data.GetDataElement(gdcm::Tag(0x0028, element)).GetValueAsSQ();
  if (items == nullptr || items->GetNumberOfItems() == 0) return std::nullopt;
  const gdcm::DataSet& item = items->GetItem(1).GetNestedDataSet();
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
inline std::vector<float> dicom_values(const gdcm::Image& image, const std::vector<char>& buffer) {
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
inline void dicom_colours(const gdcm::Image& image, Scan& scan) {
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

inline void dicom_greys(const gdcm::DataSet& data, const gdcm::Image& image, Scan& scan) {
  const bool is_signed = image.GetPixelFormat().GetPixelRepresentation() == 1;
  const double slope = dicom_number(data, 0x0028, 0x1053).value_or(image.GetSlope());
  const double intercept = dicom_number(data, 0x0028, 0x1052).value_or(image.GetIntercept());
  const std::optional<LookUp> modality = dicom_look_up(data, 0x3000, is_signed);
  for (float& value : scan.values)
    value = static_cast<float>(modality ? (*modality)(value) : value * slope + intercept);
  if (is_signed || modality || slope != 1 || intercept != 0) scan.bits = 0;

  scan.look_up = dicom_look_up(data, 0x3010, is_signed || intercept < 0);
  const std::optional<double> centre = dicom_number(data, 0x0028, 0x1050);
  const double width = dicom_number(data, 0x0028, 0x1051).value_or(0);
  const std::string curve = dicom_bytes(data, 0x0028, 0x1056);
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

inline Scan scan_of(const gdcm::DataSet& data, const gdcm::Image& image) {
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

  std::copy_n(image.GetSpacing(), 3, scan.spacing.begin());
  std::copy_n(image.GetOrigin(), 3, scan.origin.begin());
  std::copy_n(image.GetDirectionCosines(), 3, scan.across.begin());
  std::copy_n(image.GetDirectionCosines() + 3, 3, scan.down.begin());
  scan.series = std::hash<std::string>()(dicom_bytes(data, 0x0020, 0x000E));
  return scan;
}

// GDCM fills in the pixels that a cut-off file lacks, and says nothing.
inline void check_dicom_is_whole(std::string_view file, const gdcm::Image& image) {
  using namespace std::string_view_literals;
  const gdcm::ByteValue* plain = image.GetDataElement().GetByteValue();
  if (plain == nullptr) {
    require(file.rfind("\xFE\xFF\xDD\xE0"sv) != std::string_view::npos &&
                file.rfind("\xFE\xFF\xDD\xE0"sv) > file.rfind("\xE0\x7F\x10\0OB"sv),
            "the file is cut off");
  } else if (image.GetTransferSyntax() != gdcm::TransferSyntax::DeflatedExplicitVRLittleEndian) {
    const bool is_big = image.GetTransferSyntax() == gdcm::TransferSyntax::ExplicitVRBigEndian;
    const std::size_t start = file.find(is_big ? "\x7F\xE0\0\x10"sv : "\xE0\x7F\x10\0"sv);
    require(start == std::string_view::npos ||
                file.size() - start >= 8 + std::size_t{plain->GetLength()},
            "the file is cut off");
  }
}

}  // namespace detail

/// Whether the file is whole but has no image, as a report or a viewer's settings are.
inline bool is_dicom_document(std::string_view file) {
  // Its header names its class, and these are not classes of images.
  const std::string_view header = file.substr(0, 1024);
  return std::ranges::any_of(
      std::array{"1.2.840.10008.5.1.4.1.1.88.", "1.2.840.10008.5.1.4.1.1.11.",
                 "1.2.840.10008.5.1.4.1.1.104.", "1.2.840.10008.5.1.4.1.1.66",
                 "1.2.840.10008.1.3.10"},
      [&](const char* id) { return header.find(id) < header.find("1.2.840.10008.1.2"); });
}

inline Scan decode_dicom(std::string_view file) try {
  [[maybe_unused]] static const bool silenced =
      (gdcm::Trace::SetWarning(false), gdcm::Trace::SetError(false), true);
  std::istringstream stream{std::string(file)};
  gdcm::ImageReader reader;
  reader.SetStream(stream);
  require(reader.Read(), "the DICOM file is damaged, or holds no image");
  const gdcm::Image& image = reader.GetImage();
  Image::check_size(image.GetColumns(), image.GetRows());
  constexpr Index most_voxels = Index{1} << 30;
  require(image.GetNumberOfDimensions() < 3 ||
              image.GetDimension(2) <= most_voxels / image.GetColumns() / image.GetRows(),
          "its frames are over the limit of ", most_voxels, " pixels in all");
  detail::check_dicom_is_whole(file, image);
  if (image.GetPhotometricInterpretation() != gdcm::PhotometricInterpretation::PALETTE_COLOR) {
    return detail::scan_of(reader.GetFile().GetDataSet(), image);
  }
  gdcm::ImageApplyLookupTable palette;
  palette.SetInput(image);
  require(palette.Apply(), "its palette is damaged");
  return detail::scan_of(reader.GetFile().GetDataSet(), palette.GetOutput());
} catch (const gdcm::Exception&) {
  throw Error("the DICOM file is damaged");
}

inline const bool reads_dicom = add_image_format(
    {"DICOM", is_dicom, [](std::string_view file) { return as_displayed(decode_dicom(file)); }});

}  // namespace tiny_ortho
