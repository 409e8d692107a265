// Annotated phantoms for the landmark commands.
#pragma once

#include "shell.hpp"
#include "tiny_ortho/ortho/ceph_phantom.hpp"

inline constexpr const char* example_header =
    "file,U1t_x,U1t_y,U1r_x,U1r_y,ANS_x,ANS_y,PNS_x,PNS_y,L1t_x,L1t_y,L1r_x,L1r_y,A_x,A_y,B_x,B_y,"
    "N_x,N_y,Go_x,Go_y,Me_x,Me_y,L4_x,L4_y,L6_x,L6_y";

// The same phantoms as points.csv, coco.json and LabelMe files in `cephs`.
inline void write_cephalograms(const Shell& shell, Index each) {
  const data::LandmarkSet set = ortho::ceph_phantoms({each, each}, 0);
  std::string table = example_header + std::string(",label\n");
  json coco = {{"categories", {{{"id", 1}, {"keypoints", set.names}}}}};
  for (Index i = 0; i < 2 * each; ++i) {
    const std::string name = join_text(100 + i, ".png");
    write_image(shell / "cephs" / name, set.images.read(i));
    json labelme = {{"imagePath", name}};
    json numbers;
    table += "cephs/" + name;
    for (std::size_t k = 0; k < set.names.size(); ++k) {
      const Place point = set.annotations[i].points[k].value_or(0);
      table += join_text(",", point.real(), ",", point.imag());
      labelme["shapes"].push_back(
          {{"label", set.names[k]}, {"points", {{point.real(), point.imag()}}}});
      for (const double number : {point.real(), point.imag(), 2.0}) numbers.push_back(number);
    }
    table += "," + set.images.classes.names[set.images.samples[i].label] + "\n";
    write_file(shell / "cephs" / join_text(100 + i, ".json"), labelme.dump());
    coco["images"].push_back({{"id", i}, {"file_name", "cephs/" + name}});
    coco["annotations"].push_back({{"id", i}, {"image_id", i}, {"keypoints", numbers}});
  }
  write_file(shell / "points.csv", table);
  write_file(shell / "coco.json", coco.dump());
}
