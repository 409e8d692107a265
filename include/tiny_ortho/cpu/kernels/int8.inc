// Convolution in int8. The input is rounded to bytes as it is padded, a micro-kernel from
// cpu/int8_tiles.hpp makes exact sums, and the usual epilogue turns those into floats again.

// Rounds lanes that are from 0 to 255.
template <int... Lane>
void store_bytes(std::uint8_t* to, Vec x, int count, std::integer_sequence<int, Lane...> /*all*/) {
  using Bytes [[gnu::vector_size(lanes)]] = std::uint8_t;
  using Shorts [[gnu::vector_size(2 * lanes)]] = std::uint16_t;
  using EveryByte [[gnu::vector_size(sizeof(Floats))]] = std::uint8_t;
  // A float this large has no bits for a fraction, so its lowest byte is the whole number.
  const Floats sum = x.raw + 0x1p23F;
  const auto parts = reinterpret_cast<EveryByte>(sum);
  // In one step, g++ 12 would narrow the lanes one by one.
  const Shorts shorts = __builtin_convertvector(reinterpret_cast<Bits>(sum), Shorts);
  const Bytes bytes = lanes == 16 ? __builtin_convertvector(shorts, Bytes)
                                  : __builtin_shufflevector(parts, parts, 4 * Lane...);
  std::memcpy(to, &bytes, count);
}

// Images of `size` that hold the levels of `x` at `corner`, and the levels of zero elsewhere.
inline Tensor padded_levels(const Tensor& x, const Int8Weights& weights, Extent corner,
                            Extent size) {
  const Index channels = x.size(3);
  Tensor out =
      Tensor::empty({x.size(0), size.height, size.width, channels}, DType::uint8, Device::cpu);
  auto* const levels = out.mutable_data<std::uint8_t>();
  const auto* values = x.data<Value>();
  const auto* gain = weights.input_gain.data<float>();
  const auto* zero = weights.input_zero.data<float>();
  const Extent inside(x.size(1), x.size(2));
  const Strides step = x.strides();
  parallel_ranges(x.size(0) * size.area(), channels, [=](Index begin, Index end) {
    for (Index pixel = begin; pixel < end;) {
      const Index line = pixel / size.width;
      const Index y = line % size.height - corner.height;
      const Index first = line / size.height * step[0] + y * step[1];
      for (; pixel < std::min(end, (line + 1) * size.width); ++pixel) {
        const Index column = pixel - line * size.width - corner.width;
        const bool is_padding = y < 0 || y >= inside.height || column < 0 || column >= inside.width;
        const Value* const from = is_padding ? nullptr : values + first + column * step[2];
        std::uint8_t* const to = levels + pixel * channels;
        for_each_vector(channels, [=](Index c, int count) {
          const Vec value = from ? load(from + c, count) : 0.0F;
          const Vec level = fma(value, load(gain + c, count), load(zero + c, count));
          store_bytes(to + c, min(max(level, 0.0F), 255.0F), count,
                      std::make_integer_sequence<int, lanes>());
        });
      }
    }
  });
  return out;
}

inline void conv2d_int8(Tensor& out, const Tensor& x, const Int8Weights& weights,
                        const Window& window, const Epilogue& epilogue) {
  const Extent count(out.size(1), out.size(2));
  const Extent stride = window.stride;
  if (window.size == 1 && window.padding == 0 && stride != 1) {  // most pixels are never read
    const Tensor read =
        x.as_strided({x.size(0), count.height, count.width, x.size(3)},
                     {x.stride(0), x.stride(1) * stride.height, x.stride(2) * stride.width, 1});
    return conv2d_int8(out, read, weights, {}, epilogue);
  }
  const Tensor levels = padded_levels(x, weights, window.padding, covered(window, count));
  const Int8Product product(windows_of(levels, {window.size, stride}, count), weights, epilogue,
                            int8_tile());
  Finish finish = Finish::of(epilogue);
  finish.scale = product.scale();
  finish.bias = product.shift();
  auto* const result = out.mutable_data<Value>();
  product.run(
      [&](std::span<const Index> rows, Range columns, const float* sums, const Index* sum_rows) {
        finish.apply<float>(result, rows, columns, {sums, sum_rows});
      });
}
