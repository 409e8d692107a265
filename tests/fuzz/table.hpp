// Tables of labels, of measurements and of landmarks.
#pragma once

#include "annotations.hpp"
#include "tiny_ortho/data/landmark_table.hpp"

namespace fuzz::table {

inline Seeds seeds() {
  scratch_file("images/a.png", "");
  return {
      "file,label,patient,split,rater_x,age\nimages/a.png,CS1,p7,train,CS2,9.5\n"
      "b.png,CS2,P 007,train,NA,\"1,234\"\nD:\\images\\A.PNG,cs 1,8.0,test,CS1,\n",
      "\xEF\xBB\xBFTitle\r\nFile;Class;crop_x;crop_y;crop_w;crop_h;sex\r\na;I;1;2;3,5;4;f\r\n"
      "b;II;;;;;M\u00DC\r\n",
      "label\tid\tANB\tset\n0\t1\t\u22121 234,5\tval\n1\t1\t2.5\u00A0\ttrain\n",
      "file,ANS x,ANS y,Pog_x,Pog_y,spacing\na.png,1,2,3.5,4,0.1\nb.png,,,5,6,\n"};
}

inline void use(const data::Dataset& dataset) {
  for (const data::Sample& sample : dataset.samples) {
    expect(dataset.classes.names.empty() || sample.label < std::ssize(dataset.classes.names),
           "each label is a class");
    expect(sample.ratings.size() == dataset.raters.size(), "each row has every rater");
  }
}

inline void parse(std::string_view input) {
  if (may_name_other_folders(input)) return;
  const std::filesystem::path file = scratch_file("table.csv", input);
  attempt([&] { use(data::read_label_table(file, {.use = data::Use::looking})); });
  attempt([&] { use(data::read_label_table(file, {.has_images = false})); });
  annotations::use(data::read_landmark_table(file, {.encoding = "windows-1252"}));
}

}  // namespace fuzz::table
