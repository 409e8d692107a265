// A file just past each limit is refused by name, within little memory and time.
#include "tiny_ortho/io/limits.hpp"
#include "sample_dicom.hpp"
#include "shell.hpp"
#include "tiny_ortho/data/policy.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/models/classifier.hpp"

namespace past_limits {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr const char* caps = "ulimit -t 60";  // the sanitizer reserves terabytes of addresses
#else
constexpr const char* caps = "ulimit -v 1000000 && ulimit -t 10";  // kilobytes, and seconds
#endif

std::string repeated(const std::string& part, Index times) {
  std::string whole;
  for (Index i = 0; i < times; ++i) whole += part;
  return whole;
}

// With each # as the part's number.
std::string numbered(const std::string& part, Index times) {
  std::string whole;
  for (Index i = 0; i < times; ++i)
    whole += (i > 0 ? "," : "") + text::replaced(part, "#", std::to_string(i));
  return whole;
}

struct Capped : Shell {
  std::string file;
  std::string arguments;

  // Zeros after the contents make it `size` bytes, and take no room on the disk.
  void refuses(const std::string& contents, Index limit, Index size = 0) const {
    write_file(path() / file, contents);
    if (size > 0) resize_file(path() / file, size);
    const Reply reply = command(
        join_text(caps, " && '", TINY_ORTHO_PROGRAMS, "/tiny-ortho' ", arguments, " --threads 1"));
    INFO(arguments, " -> ", reply.err);
    CHECK(reply.status == 1);
    CHECK(has(reply.err, file));
    CHECK(has(reply.err, join_text("over the limit of ", limit)));
  }

  void refuses(const std::string& contents, const limits::Limit& limit) const {
    refuses(contents, limit.most);
  }
};

std::string with_size(const std::string& header) {
  return detail::number_bytes(header.size(), 8, detail::ByteOrder::little) + header;
}

void save_model(const Shell& shell) {
  Classifier::create(models::vit_mini_patch8_48, {.classes = {"a", "b"}}).save(shell / "model");
}

}  // namespace

TEST_CASE("a model past a limit") {
  const Capped shell{{}, "bad.safetensors", "predict bad.safetensors data"};
  shell.refuses(with_size("{" + std::string(limits::json_bytes.most, ' ')), limits::json_bytes);
  shell.refuses(with_size("{\"a\":" + std::string(limits::json_bytes.most - 5, '[')),
                limits::json_nesting);
  shell.refuses(with_size("{\"a\":[" + repeated("0,", limits::json_values.most - 1) + "0]}"),
                limits::json_values);
  const std::string tensor = R"("#":{"dtype":"U8","shape":[0],"data_offsets":[0,0]})";
  shell.refuses(with_size("{" + numbered(tensor, limits::tensors.most + 1) + "}"), limits::tensors);

  save_model(shell);
  const auto with_entry = [&](const std::string& key, const auto& change) {
    Metadata metadata = read_safetensors(shell / "model").metadata;
    metadata[key] = change(metadata[key]);
    return with_size(json{{"__metadata__", metadata}}.dump());
  };
  const auto many = [](auto&) { return "[" + numbered("\"#\"", limits::classes.most + 1) + "]"; };
  shell.refuses(with_entry("classes", many), limits::classes);
  const auto large = [](auto& steps) { return text::replaced(steps, ":48", ":4104"); };
  shell.refuses(with_entry("preprocessing", large), limits::input_pixels);
}

TEST_CASE("an image past a limit") {
  const Capped shell{{}, "bad.png", "predict model bad.png"};
  save_model(shell);
  const auto side = [](int pixels) {
    return detail::number_bytes(pixels, 4, detail::ByteOrder::big);
  };
  std::string png = encode_image(Image(2, 2, 3), ".png");
  shell.refuses(png, limits::image_bytes.most, limits::image_bytes.most + 1);
  shell.refuses(png.replace(16, 8, side(16385) + side(16384)), Image::max_pixels);
  const std::string scan("\xFF\xDA\0\2", 4);
  shell.refuses("\xFF\xD8" + repeated(scan, limits::jpeg_scans.most + 1), limits::jpeg_scans);

  if (has(shell.output_of("info"), "DICOM")) {
    using namespace sample_dicom;
    const Index frames = limits::dicom_samples.most / 8 + 1;
    shell.refuses(file({{0x00280008, std::to_string(frames)}}), limits::dicom_samples);
    DicomValues nested;
    for (Index depth = 0; depth <= limits::dicom_nesting.most; ++depth)
      nested = {{0x52009229, item(encoded(nested))}};
    shell.refuses(file(nested), limits::dicom_nesting);
  }
}

TEST_CASE("a table past a limit") {
  const Capped shell{{}, "bad.csv", "inspect bad.csv"};
  const std::string start = "file,label\n";
  shell.refuses(start, limits::table_bytes.most, limits::table_bytes.most + 1);
  shell.refuses(start + repeated("a,b\n", limits::table_lines.most), limits::table_lines);
  shell.refuses("file," + numbered("c#", limits::table_columns.most) + "\na",
                limits::table_columns);
  shell.refuses(
      "file," + numbered("c#", 9999) + repeated("\na", limits::table_cells.most / 10000 + 1),
      limits::table_cells);
  shell.refuses(start + std::string(limits::cell_bytes.most + 1, 'a'), limits::cell_bytes);
  shell.refuses(
      "file," + std::string(65532, 'c') + repeated("\na", limits::heading_bytes.most / 65536 + 1),
      limits::heading_bytes);
  shell.refuses(start + "a," + std::string(limits::name_bytes.most + 1, 'b'), limits::name_bytes);
  shell.refuses(start + std::string(limits::path_bytes.most + 1, 'a'), limits::path_bytes);
  shell.refuses(start + repeated("a/", limits::path_folders.most + 1), limits::path_folders);
  std::string labels = start;
  for (int label = 0; label <= 1000; ++label) labels += join_text("a,", label, "\n");
  shell.refuses(labels, 1000);
}

TEST_CASE("annotations past a limit") {
  const Capped shell{{}, "bad.json", "landmarks train bad.json --weights none --out run"};
  const auto coco = [](Index landmarks, Index images) {
    return join_text(R"({"categories":[{"keypoints":[)", numbered("\"p#\"", landmarks),
                     R"(]}],"annotations":[],"images":[)",
                     numbered(R"({"id":#,"file_name":"#.png"})", images), "]}");
  };
  shell.refuses(coco(1, 1), limits::json_bytes.most, limits::json_bytes.most + 1);
  shell.refuses(coco(limits::landmarks.most + 1, 1), limits::landmarks);
  shell.refuses(coco(1000, limits::landmark_points.most / 1000 + 1), limits::landmark_points);
}

TEST_CASE("a policy past a limit") {
  const Capped shell{{}, "bad.json", "train data " + small_model + " --policy bad.json --out run"};
  const auto policy = [](Index sub_policies, Index stages, Index steps) {
    data::Policy flips;
    const data::Policy::Stage stage(steps, {"horizontal-flip", 0, 0.001});
    flips.sub_policies.assign(sub_policies, data::Policy::SubPolicy(stages, stage));
    return policy_json(flips, {});
  };
  shell.refuses(policy(limits::sub_policies.most + 1, 1, 1), limits::sub_policies);
  shell.refuses(policy(1, limits::policy_stages.most + 1, 1), limits::policy_stages);
  shell.refuses(policy(1, 1, limits::policy_choices.most), limits::policy_choices);
}

}  // namespace past_limits
