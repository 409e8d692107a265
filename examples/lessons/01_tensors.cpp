// Lesson 1. A tensor is a row of numbers in memory, and a recipe for finding each by its position.
#include "01_tensors.hpp"

int lesson() {
  Tensor x = reshape(arange(12, DType::fp32), {3, 4});
  show("x", x);
  // Element (i, j) lies i * 4 + j * 1 numbers from the start. Those two steps are the strides.
  show("its strides", x.strides());

  // A view is another recipe for the same memory, so it costs nothing, however large the tensor.
  const Tensor turned = transpose(x);
  show("transpose(x)", turned);
  show("its strides are swapped", turned.strides());
  const Tensor column = select(x, 1, 2);
  show("column 2", column);
  show("its one stride skips a whole row", column.strides());

  // Writing through any view changes them all. clone() makes a tensor with memory of its own.
  const Tensor copy = clone(x);
  assign(column, -1);
  show("x, after writing to that column", x);
  show("a clone from before", copy);

  // A stride of 0 repeats a value without copying it. That is all that broadcasting is.
  const Tensor row = Tensor::from<float>({100, 200, 300, 400});
  show("the strides of a row, expanded to [3, 4]", expand(row, {3, 4}).strides());
  show("the clone plus that row", copy + row);

  // No strides can walk the transpose as one flat row, so here reshape has to copy.
  show("the transpose, flat", reshape(transpose(copy), {-1}));
  show("the sum over axis 0, which removes that axis", sum(copy, 0));

  return exercise("01_tensors.hpp", [] {
    const Tensor signal = select(reshape(arange(10, DType::fp32), {5, 2}), 1, 0);  // 0, 2, 4, 6, 8
    const Tensor windows = sliding_windows(signal, 3);
    require_close(windows, Tensor::from<float>({0, 2, 4, 2, 4, 6, 4, 6, 8}, {3, 3}));
    require(&windows.storage() == &signal.storage(), "the values are right, but they are a copy");
  });
}

int main() { return run_lesson(lesson); }
