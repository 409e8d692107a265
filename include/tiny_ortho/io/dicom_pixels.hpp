// Whether a DICOM file's pixels are what its header says. GDCM sizes its buffers by the header, and
// fills them by the pixels.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/io/dicom_layout.hpp"
#include "tiny_ortho/io/limits.hpp"
#include "tiny_ortho/io/pixels.hpp"

namespace tiny_ortho::detail {

using DicomValues = std::map<std::uint64_t, std::string>;  // by tag, and little-endian

inline std::string dicom_text(std::string_view value) {
  return text::trimmed(std::string(value.substr(0, value.find('\0'))));
}

inline void swap_bytes(std::string& words, Index width) {
  for (auto word = words.begin(); words.end() - word >= width; word += width)
    std::reverse(word, word + width);
}

struct FrameShape {
  Index width = 0;
  Index height = 0;
  Index channels = 0;
  Index bits = 0;
};

// What a JPEG, JPEG-LS or JPEG 2000 stream says of itself.
inline FrameShape coded_shape(std::string_view stream) {
  const auto number = [&](std::size_t offset, int size) {
    return static_cast<Index>(read_number(stream, offset, size, ByteOrder::big));
  };
  if (!stream.starts_with("\xFF\xD8")) {
    const std::size_t at = stream.find("\xFF\x4F\xFF\x51");
    require(at != std::string_view::npos, "its compressed pixels are damaged");
    return {number(at + 8, 4) - number(at + 16, 4), number(at + 12, 4) - number(at + 20, 4),
            number(at + 40, 2), number(at + 42, 1) % 128 + 1};
  }
  // As far as the first scan, since GDCM aborts at stray bytes anywhere before it.
  FrameShape shape;
  for (std::size_t at = 2; number(at, 2) != 0xFFDA;) {
    const Index marker = number(at, 2);
    require(marker >= 0xFFC0, "its compressed pixels are damaged");
    if (marker <= 0xFFC3 || marker == 0xFFF7)
      shape = {number(at + 7, 2), number(at + 5, 2), number(at + 9, 1), number(at + 4, 1)};
    at += marker == 0xFFFF ? 1 : 2 + number(at + 2, 2);
  }
  require(shape.channels > 0, "its compressed pixels are damaged");
  return shape;
}

class DicomPixels {
 public:
  explicit DicomPixels(const DicomValues& values) {
    const auto written = [&](std::uint64_t tag) {
      return values.contains(tag) ? std::string_view(values.at(tag)) : "";
    };
    const auto number = [&](std::uint64_t tag, Index otherwise) {
      if (written(tag).size() < 2) return otherwise;
      return static_cast<Index>(read_number(written(tag), 0, 2, ByteOrder::little));
    };
    colours_ = dicom_text(written(0x00280004));
    shape_ = {.width = number(0x00280011, 0),
              .height = number(0x00280010, 0),
              .channels = number(0x00280002, channels_of(colours_) == 3 ? 3 : 1),
              .bits = number(0x00280100, 0)};
    stored_bits_ = number(0x00280101, shape_.bits);
    is_signed_ = number(0x00280103, 0) == 1;
    has_planes_ = number(0x00280006, 0) == 1 && shape_.channels == 3;
    const std::string frames = dicom_text(written(0x00280008));
    frames_ =
        std::max(text::number<int>(frames.substr(frames.starts_with('+') ? 1 : 0)).value_or(1), 1);
    if (colours_.empty()) colours_ = shape_.channels == 3 ? "RGB" : "MONOCHROME2";
    check_form();
  }

  // Little-endian, and with nothing after the last one.
  std::string plain(const DicomElement& element, const std::string& syntax) const {
    require(syntax != run_lengths, "its compressed pixels are damaged");
    const bool shares_colour = colours_ == "YBR_FULL_422";  // between two pixels
    require(!shares_colour || (shape_.width % 2 == 0 && shape_.bits == 8 && !has_planes_),
            "its pixels do not suit ", colours_);
    const Index bytes = (shares_colour ? samples() / 3 * 2 : samples()) * shape_.bits / 8;
    require(std::ssize(element.value) >= bytes, "its header describes ", bytes,
            " bytes of pixels, but it has ", element.value.size());
    std::string pixels(element.value.substr(0, round_up(bytes, 2)));
    // The second syntax is GE's, in which only the pixels are big-endian.
    if (syntax == "1.2.840.10008.1.2.2" || syntax == "1.2.840.113619.5.2")
      swap_bytes(pixels, std::max<Index>(shape_.bits / 8, element.type == "OW" ? 2 : 1));
    return pixels;
  }

  // An empty table of offsets, and then one item for each frame.
  std::string compressed(DicomWalk fragments, const std::string& syntax) {
    require(syntax.starts_with("1.2.840.10008.1.2.4.") || syntax == run_lengths,
            "its pixels are in an encoding that is not supported");
    std::vector<std::string> frames;
    for (fragments.next(); !fragments.is_done();) {
      const std::string_view part = fragments.next().value;
      const bool starts_frame = syntax == run_lengths || part.starts_with("\xFF\xD8") ||
                                part.starts_with("\xFF\x4F\xFF\x51") ||
                                part.substr(0, 8).ends_with("jP  ");
      if (frames.empty() || (starts_frame && frames_ > 1)) frames.emplace_back();
      frames.back() += part;
    }
    require(std::ssize(frames) == frames_, "its header describes ", frames_, " frames, but it has ",
            frames.size());
    if (syntax != run_lengths) follow(coded_shape(frames.front()));
    std::string items = dicom_element(dicom_item_tag, "", "");
    for (const std::string& frame : frames) {
      syntax == run_lengths ? check_run_lengths(frame) : check_coded(frame);
      items += dicom_element(dicom_item_tag, "", frame);
    }
    return items;
  }

  // Puts what was checked in the place of what the file said.
  void write(DicomValues& values) const {
    const std::pair<std::uint64_t, Index> numbers[] = {
        {0x00280002, shape_.channels},  {0x00280006, has_planes_ ? 1 : 0},
        {0x00280010, shape_.height},    {0x00280011, shape_.width},
        {0x00280100, shape_.bits},      {0x00280101, stored_bits_},
        {0x00280102, stored_bits_ - 1}, {0x00280103, is_signed_ ? 1 : 0}};
    for (const auto& [tag, number] : numbers)
      values[tag] = number_bytes(number, 2, ByteOrder::little);
    values[0x00280004] = colours_;
    values[0x00280008] = std::to_string(frames_);
    if (!has_palette()) return;
    for (const std::uint64_t tag : {0x00281101, 0x00281102, 0x00281103})
      complete_palette(values[tag], values[tag + 0x100]);
  }

 private:
  static constexpr std::string_view run_lengths = "1.2.840.10008.1.2.5";

  static Index channels_of(const std::string& colours) {
    constexpr std::array one{"MONOCHROME1", "MONOCHROME2", "PALETTE COLOR"};
    constexpr std::array three{"RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT"};
    if (std::ranges::count(one, colours) > 0) return 1;
    return std::ranges::count(three, colours) > 0 ? 3 : -1;
  }

  bool has_palette() const { return colours_ == "PALETTE COLOR"; }
  Index samples() const { return shape_.width * shape_.height * shape_.channels * frames_; }

  void check_form() {
    Image::check_size(shape_.width, shape_.height);
    require((shape_.bits == 8 || shape_.bits == 16 || shape_.bits == 32) &&
                shape_.channels == channels_of(colours_),
            "DICOM with ", shape_.channels, " samples of ", shape_.bits, " bits, as '",
            colours_.substr(0, 16), "', is not supported");
    limits::dicom_samples.check(samples());
    require(!has_palette() || (shape_.bits <= 16 && !is_signed_),
            "its pixels do not suit a palette");
    // GDCM aborts at spare bits except in samples of 16, and would take them from a palette too.
    if (shape_.bits != 16 || has_palette() || stored_bits_ < 1 || stored_bits_ > 16)
      stored_bits_ = shape_.bits;
  }

  // Some writers' headers disagree with the compressed stream, which is what counts.
  void follow(const FrameShape& coded) {
    shape_.width = coded.width;
    shape_.height = coded.height;
    if (round_up(coded.bits, 8) != shape_.bits && !has_palette()) {
      shape_.bits = round_up(coded.bits, 8);
      stored_bits_ = coded.bits;
    }
    check_form();
  }

  // One colour's description is its number of entries, the value of the first, and their bits.
  // GDCM needs an entry for every value, so those outside the table get the nearest.
  void complete_palette(std::string& description, std::string& table) const {
    require(description.size() == 6 && !table.empty(),
            "its palette is damaged, or in segments, which is not supported");
    const auto fact = [&](int i) {
      return static_cast<Index>(read_number(description, 2 * i, 2, ByteOrder::little));
    };
    const Index entries = fact(0) == 0 ? 65536 : fact(0);
    const int width = std::ssize(table) >= 2 * entries ? 2 : 1;
    require(std::ssize(table) >= entries, "its palette is damaged");
    const Index count = Index{1} << shape_.bits;
    std::string whole;
    for (Index value = 0; value < count; ++value) {
      const Index entry = std::clamp<Index>(value - fact(1), 0, entries - 1);
      const std::uint64_t level = read_number(table, entry * width, width, ByteOrder::little);
      whole += number_bytes(width == 1 || fact(2) == 8 ? level * 257 : level, 2, ByteOrder::little);
    }
    table = whole;
    description = number_bytes(count, 2, ByteOrder::little) + std::string{0, 0, 16, 0};
  }

  // Each byte of each channel is a segment. The frame starts with their number and offsets.
  void check_run_lengths(std::string_view frame) const {
    const auto number = [&](Index i) {
      return static_cast<Index>(read_number(frame, 4 * i, 4, ByteOrder::little));
    };
    const Index segments = shape_.channels * shape_.bits / 8;
    require(number(0) == segments && number(1) == 64, "its compressed pixels are damaged");
    for (Index i = 1; i <= segments; ++i) {
      const Index end =
          std::min(i < segments ? number(i + 1) : std::ssize(frame), std::ssize(frame));
      Index at = number(i);
      Index left = shape_.width * shape_.height;
      while (left > 0 && at < end) {
        const Index run = static_cast<std::uint8_t>(frame[at]);
        left -= run < 128 ? run + 1 : run > 128 ? 257 - run : 0;
        at += run < 128 ? run + 2 : run > 128 ? 2 : 1;
      }
      require(left == 0 && at <= end, "its compressed pixels are damaged");
    }
  }

  void check_coded(std::string_view frame) const {
    const auto [width, height, channels, bits] = coded_shape(frame);
    require(width == shape_.width && height == shape_.height && channels == shape_.channels &&
                bits >= 2 && round_up(bits, 8) == shape_.bits,
            "its header describes ", shape_.width, "x", shape_.height, "x", shape_.channels,
            " samples of ", shape_.bits, " bits, but it has ", width, "x", height, "x", channels,
            " of ", bits);
  }

  FrameShape shape_;
  Index stored_bits_ = 0;
  Index frames_ = 1;
  bool is_signed_ = false;
  bool has_planes_ = false;
  std::string colours_;
};

}  // namespace tiny_ortho::detail
