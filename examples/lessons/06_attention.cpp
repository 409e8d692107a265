// Lesson 6. Attention lets each token choose which others to read. A vision transformer is that,
// with patches of an image as the tokens.
#include <cmath>

#include "06_attention.hpp"

// Each row of q asks, each row of k answers, and the best answers' rows of v are mixed.
Tensor by_definition(const Tensor& q, const Tensor& k, const Tensor& v) {
  const Tensor scores = matmul(q, transpose(k)) / std::sqrt(q.size(-1));
  return matmul(softmax(scores), v);
}

// One block, for images of 16×16: 16 patches, and a class token that gathers the answer.
struct TinyVit : nn::Module {
  static constexpr Index width = 32;
  nn::Conv2d& embed = add<nn::Conv2d>("embed", 3, width, nn::Conv2dOptions{.size = 4, .stride = 4});
  Tensor class_token = add_parameter("class_token", 0.02 * randn({1, 1, width}));
  // Attention ignores order, so each token is told where it is.
  Tensor positions = add_parameter("positions", 0.02 * randn({1, 17, width}));
  nn::LayerNorm& norm1 = add<nn::LayerNorm>("norm1", width);
  nn::MultiHeadAttention& attend = add<nn::MultiHeadAttention>("attend", width, /*heads=*/1);
  nn::LayerNorm& norm2 = add<nn::LayerNorm>("norm2", width);
  nn::Linear& widen = add<nn::Linear>("widen", width, 4 * width);
  nn::Linear& narrow = add<nn::Linear>("narrow", 4 * width, width);
  nn::Linear& head = add<nn::Linear>("head", width, 2);

  Tensor forward(const Tensor& images) override {
    const Index batch = images.size(0);
    const Tensor patches = reshape(embed(images), {batch, 16, width});
    Tensor x = cat({expand(class_token, {batch, 1, width}), patches}, 1) + positions;
    x = x + attend(norm1(x));               // tokens exchange what they know
    x = x + narrow(gelu(widen(norm2(x))));  // each then thinks by itself
    return head(select(x, 1, 0));
  }
};

// Each patch is green or not, at random, and one is marked in red. Is that one green?
struct Puzzles {
  Tensor images;
  Tensor labels;

  explicit Puzzles(const Tensor& places) {  // of the marks, from 0 to 15
    const Tensor red = to(equal(arange(16), unsqueeze(places, 1)), DType::fp32);
    const Tensor green = greater(uniform(red.shape()), 0.5);
    labels = to(sum(red * green, 1), DType::int64);
    const Tensor patches = reshape(stack({red, green, zeros_like(red)}, 2), {-1, 4, 1, 4, 1, 3});
    images = reshape(expand(patches, {places.count(), 4, 4, 4, 4, 3}), {-1, 16, 16, 3});
  }
};

int lesson() {
  // The library's op gives the same, for [batch, tokens, heads, dim], and never stores the scores.
  const Tensor q = randn({5, 8});
  const Tensor k = randn({5, 8});
  const Tensor v = randn({5, 8});
  const auto one_head = [](const Tensor& x) { return reshape(x, {1, 5, 1, 8}); };
  require_close(attention(one_head(q), one_head(k), one_head(v)), one_head(by_definition(q, k, v)));

  TinyVit vit;
  optim::Adam adam(vit.parameters(), {.lr = 3e-3});
  for (int step = 0; step <= 100; ++step) {
    const Puzzles batch(to(uniform({32}, 0, 16), DType::int64));
    const Tensor loss = cross_entropy(vit.forward(batch.images), batch.labels);
    adam.zero_grad();
    loss.backward();
    adam.step();
    if (step % 25 == 0) show(join_text("the loss at step ", step), loss.item());
  }

  vit.eval();
  const NoGrad no_grad;
  const nn::AttentionMaps maps;
  const Puzzles test(full({50}, 2 * 4 + 1));
  show("its accuracy, with the mark in row 2 and column 1",
       accuracy(vit.forward(test.images), test.labels));
  // The map is [batch, heads, queries, keys]. Query 0 is the class token, and so is key 0.
  const Tensor looks = slice(select(mean(maps.of("attend"), {0, 1}), 0, 0), 0, 1, 17);
  show("where the class token looked, in percent", to(100 * reshape(looks, {4, 4}), DType::int64));
  require(argmax(looks).item() == 2 * 4 + 1, "the class token should look at the mark");

  return exercise("06_attention.hpp", [&] {
    const Tensor all = attention(one_head(q), one_head(k), one_head(v), {.mask = causal_mask(5)});
    for (Index i = 0; i < 5; ++i) {
      require_close(
          select(select(all, 0, 0), 0, i),
          by_definition(slice(q, 0, i, i + 1), slice(k, 0, 0, i + 1), slice(v, 0, 0, i + 1)));
    }
  });
}

int main() { return run_lesson(lesson); }
