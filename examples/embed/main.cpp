// embed MODEL IMAGE: prints the label that a ResNet-18 gives an image.
#include <cstdio>
#include <exception>

#include <tiny_ortho/models/classifier.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fputs("Usage: embed MODEL IMAGE\n", stderr);
    return 2;
  }
  using namespace tiny_ortho;
  // The file brings its classes and preprocessing. Naming the architecture links no other.
  const Classifier classifier = Classifier::load(argv[1], {models::resnet18});
  std::puts(classifier.predict(read_image(argv[2])).label.c_str());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "embed: %s\n", error.what());
  return 1;
}
