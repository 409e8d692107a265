// JPEG decoding by libjpeg-turbo, whose pixels equal Pillow's. It takes over from stb at start-up.
// Link `tiny_ortho::turbojpeg`, which makes io/image.hpp include this.
#pragma once

#include <turbojpeg.h>

#include <memory>
#include <string>
#include <string_view>

#include "tiny_ortho/io/image.hpp"

namespace tiny_ortho::detail {

inline void decode_with_turbojpeg(std::string_view file, Image& image) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  require(decoder != nullptr, "libjpeg-turbo did not start");
  if (tjDecompress2(decoder.get(), reinterpret_cast<const unsigned char*>(file.data()), file.size(),
                    image.samples().data(), static_cast<int>(image.width()), 0,
                    static_cast<int>(image.height()), image.channels() == 1 ? TJPF_GRAY : TJPF_RGB,
                    TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS) == 0) {
    return;
  }
  // Some cameras and phones always cause these warnings, which leave every pixel intact.
  const std::string reason = tjGetErrorStr2(decoder.get());
  for (const char* harmless : {"extraneous bytes", "Invalid SOS parameters", "JFIF revision"}) {
    if (reason.find(harmless) != std::string::npos) return;
  }
  throw Error("the image is damaged (", reason, ")");
}

inline const bool has_turbojpeg = (turbojpeg_decoder = decode_with_turbojpeg, true);

}  // namespace tiny_ortho::detail
