// tiny-ortho info
#include <fmt/core.h>

#include "commands.hpp"
#include "locate.hpp"
#include "tiny_ortho/cpu/backend.hpp"
#include "tiny_ortho/io/image.hpp"

namespace cli {

using namespace tiny_ortho;

void show_info() {
  const auto row = [](const char* name, const auto& value) {
    fmt::print("{:<16} {}\n", name, value);
  };
  row("version", TINY_ORTHO_VERSION);
  row("instruction set", join_text(cpu::instruction_set()));
  row("threads", thread_count());
  row("JPEG decoder", jpeg_decoder());
  row("CUDA", gpu != nullptr ? gpu->describe() : "not in this build");
#ifdef TINY_ORTHO_HUB
  row("hub downloads", "yes, into " + hub::default_cache().string());
#else
  row("hub downloads", "no");
#endif
}

}  // namespace cli
