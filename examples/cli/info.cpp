// tiny-ortho info
#include <fmt/core.h>

#include "commands.hpp"
#include "locate.hpp"
#include "tiny_ortho/cpu/backend.hpp"
#include "tiny_ortho/io/image.hpp"

namespace cli {

using namespace tiny_ortho;

namespace {

void show_info(const Hardware& /*hardware*/) {
  const auto row = [](const char* name, const auto& value) {
    fmt::print("{:<16} {}\n", name, value);
  };
  row("version", TINY_ORTHO_VERSION);
  row("instruction set", join_text(cpu::instruction_set()));
  row("threads", thread_count());
  std::string formats = "JPEG, PNG, BMP";
  for (const ImageFormat& format : added_image_formats()) formats += join_text(", ", format.name);
  row("image formats", formats);
  row("JPEG decoder", jpeg_decoder());
  row("CUDA", gpu != nullptr ? gpu->describe() : "not in this build");
#ifdef TINY_ORTHO_MPI
  row("MPI", "yes");
#else
  row("MPI", "not in this build");
#endif
#ifdef TINY_ORTHO_HUB
  row("hub downloads", "yes, into " + hub::default_cache().string());
#else
  row("hub downloads", "no");
#endif
}

}  // namespace

Job info_command(const Command& /*command*/) { return show_info; }

}  // namespace cli
