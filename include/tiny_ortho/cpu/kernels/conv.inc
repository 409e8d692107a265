// Convolution and its two gradients, each as a matrix product on views from cpu/windows.hpp, unless
// a special method suits the shape.

// [pixels, filters] = [pixels, window] x [window, filters]
inline void conv2d(Tensor& out, const Tensor& x, const Tensor& weight, const Window& window,
                   const Epilogue& epilogue) {
  if (has_narrow_groups(x.size(3), out.size(3), window.groups)) {
    const Tensor filters =
        derived(weight, Derivation::narrow, {lanes}, [&] { return by_lane(by_group(weight)); });
    return narrow_conv(out, x, filters, window, Finish::of(epilogue));
  }
  // In inference the choice ignores the batch, so that an image's result does not depend on it.
  const bool kept = is_constant(weight);
  if (winograd_pays(window, out.shape().with(0, grad_enabled() && !kept ? out.size(0) : 1),
                    x.size(3), kept)) {
    const auto transform = [&] {
      const Tensor wide = widened(weight);
      return transform_filters(as_matrix_of<float>(wide, 1).transposed(), has_file_order(wide));
    };
    const Tensor filters = is_worth_keeping(weight, Derivation::winograd)
                               ? derived(weight, Derivation::winograd, {tile_columns}, transform)
                               : transform();
    return winograd_conv(out, x, filters, window.padding, Finish::of(epilogue));
  }
  const Tensor windows = windows_of(x, window, {out.size(1), out.size(2)});
  const Index groups = window.groups;
  parallel_for(groups, [&](Index group) {
    const Index first_filter = out.size(3) / groups * group;
    const Matrix filters = as_matrix(part_of(weight, 0, group, groups), 1).transposed();
    multiply({as_output(part_of(out, 3, group, groups), 3),
              as_matrix(part_of(windows, 5, group, groups), 3), filters,
              Finish::of(epilogue).shifted(first_filter, first_filter),
              groups == 1 ? kept_panels(weight, filters) : Tensor()});
  });
}

// [filters, window] = [filters, pixels] x [pixels, window]
inline void conv2d_grad_weight(Tensor& out, const Tensor& grad, const Tensor& x,
                               const Window& window) {
  if (has_narrow_groups(x.size(3), grad.size(3), window.groups)) {
    return narrow_grad_weight(out, grad, x, window);
  }
  if (winograd_pays(window, grad.shape(), x.size(3))) {
    return winograd_grad_weight(out, grad, x, window.padding);
  }
  const Tensor windows = windows_of(x, window, {grad.size(1), grad.size(2)});
  const Index groups = window.groups;
  parallel_for(groups, [&](Index group) {
    multiply({as_output(part_of(out, 0, group, groups), 1),
              as_matrix(part_of(grad, 3, group, groups), 3).transposed(),
              as_matrix(part_of(windows, 5, group, groups), 3)});
  });
}

// Where windows tile the image, as a ViT's patches do, each is written once, a row at a time:
// [pixels, window row] = [pixels, filters] x [filters, window row]
inline void patches_grad_input(Tensor& out, const Tensor& grad, const Tensor& weight,
                               const Window& window) {
  const Tensor patches = windows_of(out, window, {grad.size(1), grad.size(2)});
  for (Index row = 0; row < window.size.height; ++row) {
    multiply({as_output(part_of(patches, 3, row, window.size.height), 3), as_matrix(grad, 3),
              as_matrix(part_of(weight, 1, row, window.size.height), 1)});
  }
}

// Each phase of the input is the gradient convolved with that phase's taps, in reverse order.
inline void conv2d_grad_input(Tensor& out, const Tensor& grad, const Tensor& weight,
                              const Window& window) {
  const Extent size = window.size;
  const Extent stride = window.stride;
  const Index groups = window.groups;
  if (groups == 1 && size == stride && window.padding == 0 &&
      Extent(out.size(1), out.size(2)) ==
          Extent(grad.size(1) * size.height, grad.size(2) * size.width)) {
    return patches_grad_input(out, grad, weight, window);
  }

  if (size.height < stride.height || size.width < stride.width) plain::clear(out);
  for (Index phase = 0; phase < stride.area(); ++phase) {
    const Index y = phase / stride.width;
    const Index x = phase % stride.width;
    const Phase down(y, out.size(1), size.height, stride.height, window.padding.height);
    const Phase across(x, out.size(2), size.width, stride.width, window.padding.width);
    if (std::min({down.taps, across.taps, down.positions, across.positions}) <= 0) continue;

    const Tensor pixels = out.as_strided(
        {out.size(0), down.positions, across.positions, out.size(3)},
        {out.stride(0), out.stride(1) * stride.height, out.stride(2) * stride.width, 1},
        y * out.stride(1) + x * out.stride(2));
    const Tensor taps = weight.as_strided(
        {down.taps, across.taps, weight.size(0), weight.size(3)},
        {-weight.stride(1) * stride.height, -weight.stride(2) * stride.width, weight.stride(0), 1},
        down.last_tap * weight.stride(1) + across.last_tap * weight.stride(2));
    const Window reversed{.size = {down.taps, across.taps},
                          .padding = {down.padding, across.padding}};
    if (winograd_pays(window, out.shape(), grad.size(3))) {
      const Tensor wide = widened(taps);
      return winograd_conv(out, grad, transform_filters(as_matrix_of<float>(wide, 3)),
                           reversed.padding, {});
    }
    if (has_narrow_groups(out.size(3), grad.size(3), groups)) {
      const Index width = weight.size(3);
      const Strides& step = taps.strides();
      const Tensor filters = taps.as_strided({groups, width, width, down.taps, across.taps},
                                             {width * step[2], 1, step[2], step[0], step[1]});
      narrow_conv(pixels, grad, by_lane(filters), reversed, {});
      continue;
    }
    const Tensor windows = windows_of(grad, reversed, {down.positions, across.positions});
    parallel_for(groups, [&](Index group) {
      multiply({as_output(part_of(pixels, 3, group, groups), 3),
                as_matrix(part_of(windows, 5, group, groups), 3),
                as_matrix(part_of(taps, 2, group, groups), 3)});
    });
  }
}
