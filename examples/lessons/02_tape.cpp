// Lesson 2. Each op notes how its result was made. Reading those notes backwards gives gradients.
#include <fstream>

#include "02_tape.hpp"

int lesson() {
  // A leaf is a tensor whose gradient we want. Whatever is computed from it goes on the tape.
  Tensor w = Tensor::from<float>({2, -1}).set_requires_grad();
  const Tensor x = Tensor::from<float>({3, 4});
  const Tensor y = sum(w * x);
  const Tensor loss = square(y - 1);

  // The tape is only nodes that point to the nodes of their inputs. Some functions are made of
  // simpler ops: `square` is a mul, and `sum` is a sum_to and a reshape.
  for (const Node* node = loss.node().get();; node = node->inputs[0].get()) {
    show(node->op, node->shape);
    if (node->is_leaf()) break;
  }
  std::ofstream("tape.dot") << tape_as_dot(loss, {{"w", w}, {"y", y}, {"loss", loss}});
  show("to draw it", "dot -Tsvg tape.dot -o tape.svg");

  // By the chain rule, d loss / d y = 2 (y - 1) = 2, and d loss / d w = 2 x.
  on_gradient(y, [](const Tensor& gradient) { show("the gradient as it passes y", gradient); });
  loss.backward();
  show("w.grad()", w.grad());

  // Gradients add up, within a pass and from one pass to the next. So a training step clears them.
  sum(w + w).backward();
  show("after a second pass, through w + w", w.grad());
  w.clear_grad();

  // Two ways off the tape: detach() for one tensor, and NoGrad for a whole block.
  sum(w * w.detach()).backward();
  show("with one factor of w * w detached, it is w and not 2 w", w.grad());
  {
    const NoGrad no_grad;
    w -= 0.5 * w.grad();
  }
  show("w, after a step down the gradient", w);

  return exercise("02_tape.hpp", [] {
    const Tensor lowest = Tensor::from<float>({1, -2});
    const auto bowl = [&](const Tensor& at) { return sum(square(at - lowest)); };
    require_close(descend(bowl, zeros({2}), 0.25, 2), 0.75 * lowest);
    require_close(descend(bowl, zeros({2}), 0.25, 30), lowest);
  });
}

int main() { return run_lesson(lesson); }
