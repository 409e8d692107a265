// What the samples in the docs take for granted.
#pragma once

#include <fstream>
#include <iostream>

#include "tiny_ortho/models/classifier.hpp"
#include "tiny_ortho/tiny_ortho.hpp"
#include "tiny_ortho/train/run.hpp"

using namespace tiny_ortho;

extern Tensor a, b, c, y, z, rows, x, q, k, v, images, labels, logits, loss, weight, weights,
    filters, bias, mask;
extern std::shared_ptr<nn::Module> model;
extern data::Loader loader;
extern const models::Architecture architecture;
extern const models::Options options;
extern const train::Settings settings;
extern Classifier classifier;
extern std::vector<Image> examples, held_out;
extern std::string f;
extern std::vector<std::byte> bytes;
extern const std::uint8_t* frame;

void use(const auto&... /*anything*/) {}
