// A host program with one thread, which predicts from its own pixels.
#include <array>
#include <cstdint>

#include <tiny_ortho/models/classifier.hpp>

#ifdef TINY_ORTHO_HUB
#include <tiny_ortho/data/read.hpp>
#include <tiny_ortho/io/dicom.hpp>
#include <tiny_ortho/io/hub.hpp>
#include <tiny_ortho/io/tiff.hpp>
#endif

int main(int /*argc*/, char** argv) {
  using namespace tiny_ortho;
  set_thread_count(1);
#ifdef TINY_ORTHO_HUB
  if (jpeg_decoder() != "libjpeg-turbo" || added_image_formats().size() != 2) return 1;
  if (data::read_dataset(hub::locate("data")).samples.empty()) return 1;
#endif
  std::array<std::uint8_t, 32 * 32> pixels{};
  for (std::size_t i = 0; i < pixels.size(); ++i)
    pixels[i] = static_cast<std::uint8_t>(190 + i * i % 41);
  const Classifier classifier = Classifier::load(argv[1], {models::resnet18});
  return classifier.predict({pixels.data(), 32, 32, PixelFormat::grey}).label == "light" ? 0 : 1;
}
