// Convolution in narrow groups: depthwise layers, and ResNeXt's. As matrix products they would fill
// few lanes and have short sums, so here each lane is one channel.
//
// A depthwise sum never leaves its lane. In a group of n channels the sums make n rounds, and move
// one lane along their group between two, so that each meets every input of that group.

inline bool has_narrow_groups(Index inputs, Index outputs, Index groups) {
  return groups > 1 && inputs == outputs && 32 % (inputs / groups) == 0;
}

// What the vector of outputs that starts at some channel does in each round.
struct Rounds {
  Index count;  // the width of a group

  // The first channel of the inputs that it reads. A group may span several vectors.
  Index input(Index output, Index round) const {
    return (output & -std::max<Index>(count, lanes)) + (round & -lanes);
  }

  // For each lane, the one whose sum it holds in this round.
  std::array<int, lanes> lanes_in(Index round) const {
    const int cycle = static_cast<int>(std::min<Index>(count, lanes));
    std::array<int, lanes> order{};
    for (int i = 0; i < lanes; ++i) order[i] = (i & -cycle) + ((i + round + 1) & (cycle - 1));
    return order;
  }
};

// `filters` is [groups, outputs, inputs, tap row, tap column], and the kernels want [vector, round,
// tap, lane]. This calls `visit(kernels' offset, offset in filters)` for every weight.
template <class Visit>
void for_each_narrow_weight(const Tensor& filters, Visit visit) {
  const Rounds rounds{filters.size(1)};
  const Index channels = filters.size(0) * rounds.count;
  const Extent taps(filters.size(3), filters.size(4));
  const int width_bits = std::countr_zero(static_cast<unsigned>(rounds.count));
  const Index last = rounds.count - 1;
  const Index* step = filters.strides().begin();
  const Index lines = ceil_div(channels, lanes) * rounds.count;
  parallel_ranges(lines, 4 * taps.area() * lanes, [=](Index begin, Index end) {
    for (Index line = begin; line < end; ++line) {
      const Index first = (line >> width_bits) * lanes;
      const Index round = line & last;
      const std::array<int, lanes> order = rounds.lanes_in(round);
      for (int lane = 0; lane < lanes_left(channels, first); ++lane) {
        const Index corner = ((first + lane) >> width_bits) * step[0] +
                             ((first + order[lane]) & last) * step[1] +
                             ((rounds.input(first, round) + lane) & last) * step[2];
        Index packed = line * taps.area() * lanes + lane;
        for (Index y = 0; y < taps.height; ++y) {
          for (Index x = 0; x < taps.width; ++x, packed += lanes)
            visit(packed, corner + y * step[3] + x * step[4]);
        }
      }
    }
  });
}

// [filters, height, width, channels per group] in the form above.
inline Tensor by_group(const Tensor& weight) {
  const Index width = weight.size(3);
  return weight.as_strided({weight.size(0) / width, width, width, weight.size(1), weight.size(2)},
                           {width * weight.stride(0), weight.stride(0), weight.stride(3),
                            weight.stride(1), weight.stride(2)});
}

// Such filters as [vector, round, tap, lane].
inline Tensor by_lane(const Tensor& filters) {
  const Index width = filters.size(1);
  Tensor weights = new_floats(
      {ceil_div(filters.size(0) * width, lanes), width, filters.size(3) * filters.size(4), lanes});
  auto* const to = weights.mutable_data<float>();
  std::fill_n(to, weights.count(), 0.0F);
  for_each_narrow_weight(filters, [to, from = filters.data<Value>()](Index packed, Index at) {
    to[packed] = from[at];
  });
  return weights;
}

// Some rows and channels of one image, copied into the cache with their padding.
class Band {
 public:
  // `outputs` has any strides but the last.
  Band(const Tensor& x, const Window& window, const Tensor& outputs, Index group_width)
      : x_(x),
        window_(window),
        outputs_(outputs),
        parts_(ceil_div(x.size(3), 64)),
        unit_(std::max<Index>(group_width, lanes)),
        pitch_(ceil_div(ceil_div(x.size(3), unit_), parts_) * unit_),
        width_((outputs.size(2) - 1) * window.stride.width + window.size.width) {
    constexpr Index cached_floats = 32768;
    const Index rows = std::max<Index>(cached_floats / (width_ * pitch_ * window.stride.height), 4);
    const Index for_every_thread = ceil_div(thread_count(), x.size(0) * parts_);
    per_image_ = std::clamp(for_every_thread, ceil_div(outputs.size(1), rows), outputs.size(1));
    for (Index tap = 0; tap < window.size.area(); ++tap) {
      taps.push_back((tap / window.size.width * width_ + tap % window.size.width) * pitch_);
    }
  }

  Index count() const { return x_.size(0) * per_image_; }
  Index channel_parts() const { return parts_; }

  void load_band(Index number, Index part) {
    const Index image = number / per_image_;
    const Range rows = Range{0, outputs_.size(1)}.part(number % per_image_, per_image_);
    channels = Range{0, x_.size(3)}.part(part, parts_, unit_);
    copy_rows(image, rows.begin * window_.stride.height - window_.padding.height,
              (rows.size() - 1) * window_.stride.height + window_.size.height);

    const Index* step = outputs_.strides().begin();
    const Index across = outputs_.size(2);
    pixels.resize(rows.size() * across);
    for (Index y = 0; y < rows.size(); ++y) {
      for (Index x = 0; x < across; ++x) {
        pixels[y * across + x] = {
            data_ + (y * window_.stride.height * width_ + x * window_.stride.width) * pitch_,
            image * step[0] + (rows.begin + y) * step[1] + x * step[2] + channels.begin};
      }
    }
  }

  struct Pixel {
    const float* window;  // its corner
    Index output;
  };
  std::vector<Pixel> pixels;
  std::vector<Index> taps;  // how far each lies from a window's corner
  Range channels;

 private:
  void copy_rows(Index image, Index top, Index count) {
    data_ = scratch(count * width_ * pitch_);
    const Index left = std::min(window_.padding.width, width_);
    const Range inside{std::max<Index>(left, 0), std::clamp<Index>(left + x_.size(2), 0, width_)};
    const auto* source = x_.data<Value>();
    const Index step = x_.size(3);
    const Index down = x_.stride(1);
    const Index origin = image * x_.stride(0) - left * step + channels.begin;
    for (Index y = top; y < top + count; ++y) {
      float* const line = data_ + (y - top) * width_ * pitch_;
      const Range real = y >= 0 && y < x_.size(1) ? inside : Range{};
      std::fill_n(line, real.begin * pitch_, 0.0F);
      std::fill(line + real.end * pitch_, line + width_ * pitch_, 0.0F);
      const Index first = origin + y * down;
      for (Index x = real.begin; x < real.end; ++x) {
        for_each_vector(channels.size(), [=, to = line + x * pitch_](Index c, int valid) {
          __builtin_prefetch(source + (first + down + x * step + c));
          store(to + c, load(source + (first + x * step + c), valid));
        });
      }
    }
  }

  const Tensor& x_;
  Window window_;
  const Tensor& outputs_;
  Index parts_, unit_, pitch_, width_, per_image_;
  float* data_ = nullptr;
};

inline constexpr int narrow_pixels = 8;  // enough independent sums to keep the multipliers busy

// One vector of channels, for `narrow_pixels` pixels.
inline void convolve_lanes(Value* out, const Band::Pixel* pixels, std::span<const Index> taps,
                           Index channel, int count, const float* weights, Rounds rounds,
                           const std::array<int, lanes>& next_lane) {
  Floats sums[narrow_pixels];
  const float* windows[narrow_pixels];
#pragma GCC unroll 8
  for (int i = 0; i < narrow_pixels; ++i) {
    sums[i] = Floats{};
    windows[i] = pixels[i].window;
  }
  for (Index round = 0; round < rounds.count; ++round) {
    if (round > 0) {
#pragma GCC unroll 8
      for (Floats& sum : sums) sum = permute(sum, next_lane.data()).raw;
    }
    const Index input = rounds.input(channel, round);
    for (const Index tap : taps) {
      const Vec weight = load(std::exchange(weights, weights + lanes));
#pragma GCC unroll 8
      for (int i = 0; i < narrow_pixels; ++i)
        sums[i] = fma(load(windows[i] + (tap + input)), weight, sums[i]).raw;
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < narrow_pixels; ++i) store(out + pixels[i].output + channel, sums[i], count);
}

inline void narrow_conv(Tensor out, const Tensor& x, const Tensor& filters, const Window& window,
                        const Finish& finish) {
  const Rounds rounds{filters.size(1)};
  const Index filter_size = rounds.count * window.size.area();
  const auto* weights = filters.data<float>();
  const std::array<int, lanes> next_lane = rounds.lanes_in(0);
  auto* const result = out.mutable_data<Value>();
  const Band plan(x, window, out, rounds.count);
  const Index tasks = plan.count() * plan.channel_parts();

  parallel_ranges(tasks, out.count() * 4 * rounds.count / tasks, [&](Index begin, Index end) {
    Band band = plan;
    for (Index task = begin; task < end; ++task) {
      band.load_band(task / band.channel_parts(), task % band.channel_parts());
      const Range own = band.channels;
      const Index count = std::ssize(band.pixels);
      band.pixels.resize(round_up(count, narrow_pixels), band.pixels.back());  // done again
      for (Index first = 0; first < count; first += narrow_pixels) {
        const Band::Pixel* pixels = &band.pixels[first];
        for (Index c = 0; c < own.size(); c += lanes) {
          convolve_lanes(result, pixels, band.taps, c, lanes_left(own.size(), c),
                         &weights[(own.begin + c) * filter_size], rounds, next_lane);
        }
        Index rows[narrow_pixels];
        for (int i = 0; i < narrow_pixels; ++i) rows[i] = pixels[i].output - own.begin;
        finish.apply(result, std::span(rows, std::min<Index>(narrow_pixels, count - first)), own);
      }
    }
  });
}

inline constexpr int narrow_taps = 9;

// Adds input × gradient over `pixels` to `sums`, for one vector of channels and a few taps.
inline void correlate_lanes(float* sums, std::span<const Band::Pixel> pixels,
                            std::span<const Index> taps, Index input, const Value* grad, int count,
                            const std::array<int, lanes>& order) {
  Floats totals[narrow_taps];
  Index offsets[narrow_taps];
#pragma GCC unroll 9
  for (Index i = 0; i < narrow_taps; ++i) {
    totals[i] = Floats{};
    offsets[i] = i < std::ssize(taps) ? taps[i] + input : 0;
  }
  for (const Band::Pixel& pixel : pixels) {
    const Vec upstream = permute(load(grad + pixel.output, count), order.data());
#pragma GCC unroll 9
    for (int i = 0; i < narrow_taps; ++i)
      totals[i] = fma(load(pixel.window + offsets[i]), upstream, totals[i]).raw;
  }
#pragma GCC unroll 9
  for (Index i = 0; i < narrow_taps; ++i) {
    if (i < std::ssize(taps)) add_to(sums + i * lanes, totals[i], lanes);
  }
}

// Adds a band's share to `sums`, [vector, round, tap, lane].
inline void correlate_band(float* sums, const Band& band, const Value* grad, Rounds rounds) {
  const Range pixels{0, std::ssize(band.pixels)};
  const Index chunks = ceil_div(pixels.size(), 50);  // whose windows stay in the first-level cache
  const Index taps = std::ssize(band.taps);
  const Range own = band.channels;
  for (Index chunk = 0; chunk < chunks; ++chunk) {
    const Range some = pixels.part(chunk, chunks);
    for (Index c = 0; c < own.size(); c += lanes) {
      for (Index round = 0; round < rounds.count; ++round) {
        for (Index tap = 0; tap < taps; tap += narrow_taps) {
          correlate_lanes(
              sums + ((own.begin + c) * rounds.count + round * lanes) * taps + tap * lanes,
              std::span(band.pixels).subspan(some.begin, some.size()),
              std::span(band.taps).subspan(tap), rounds.input(c, round), grad + c,
              lanes_left(own.size(), c), rounds.lanes_in(round));
        }
      }
    }
  }
}

inline void narrow_grad_weight(Tensor& out, const Tensor& grad, const Tensor& x,
                               const Window& window) {
  const Rounds rounds{out.size(3)};
  const Band plan(x, window, grad, rounds.count);
  const Index parts = plan.channel_parts();
  const Index slices = std::min(plan.count(), ceil_div(Index{4} * thread_count(), parts));
  Tensor sums = new_floats({round_up(out.size(0), lanes) * out.stride(0)});
  Tensor partials = new_floats({1, slices, sums.count()});
  plain::clear(partials);
  auto* const partial = partials.mutable_data<float>();
  parallel_for(slices * parts, [&](Index task) {
    Band band = plan;
    const Range own = Range{0, plan.count()}.part(task / parts, slices);
    for (Index number = own.begin; number < own.end; ++number) {
      band.load_band(number, task % parts);
      correlate_band(partial + task / parts * sums.count(), band, grad.data<Value>(), rounds);
    }
  });
  fold<Elementwise::add>(sums, partials);
  for_each_narrow_weight(by_group(out),
                         [to = out.mutable_data<Value>(), from = sums.data<float>()](
                             Index packed, Index at) { to[at] = Value(from[packed]); });
}
