#include "tiny_ortho/data/label_table.hpp"

#include <doctest/doctest.h>

#include "sample_images.hpp"
#include "scratch_folder.hpp"
#include "tiny_ortho/data/inspect.hpp"
#include "tiny_ortho/data/scaled_rows.hpp"

using namespace tiny_ortho;

namespace {

struct Clinic : ScratchFolder {
  Clinic() {
    for (const char* name : {"a.png", "b.png", "c.png"})
      write_image(path() / "Scans" / name, noise_image(20, 10, 1));
  }

  data::Dataset read(const std::string& table, const data::ReadOptions& options = {}) const {
    write_file(path() / "labels.csv", table);
    return data::read_label_table(path() / "labels.csv", options);
  }
};

}  // namespace

TEST_CASE("a typed table gives the clean one's dataset") {
  const Clinic clinic;
  for (const char* table :
       {"file,label,patient,split,rater_x,age\nScans/a.png,CS1,p7,train,CS2,9.5\n"
        "Scans/b.png,CS2,p7,train,,10\nScans/c.png,CS1,p8,test,CS1,\n",
        "Filename;Label;Patient ID;Split;Rater X;Age\nscans\\A.PNG;CS1;P007;Train;cs2;9,5\n"
        "D:\\study\\Scans\\b.png; CS2 ;p7;training;N/A;10,0\n./Scans/c;cs1;P8;TEST;CS1;NA\n"}) {
    const data::Dataset dataset = clinic.read(table);
    CHECK(dataset.classes.names == std::vector<std::string>{"CS1", "CS2"});
    CHECK(dataset.raters == std::vector<std::string>{"x"});
    const std::vector<data::Sample>& samples = dataset.samples;
    REQUIRE(samples.size() == 3);
    for (Index i = 0; i < 3; ++i) {
      CHECK(samples[i].file == join_text("Scans/", std::string(1, "abc"[i]), ".png"));
      CHECK(samples[i].label == i % 2);
      CHECK(samples[i].ratings.at(0) == std::array<Index, 3>{1, data::unrated, 0}.at(i));
      CHECK(samples[i].facts.at("age") == std::array<std::string, 3>{"9.5", "10", ""}.at(i));
    }
    CHECK(samples[0].patient == samples[1].patient);
    CHECK(samples[0].patient != samples[2].patient);
    CHECK(dataset.members(data::Split::test) == std::vector<Index>{2});
  }
}

TEST_CASE("a row's box crops its image") {
  const Clinic clinic;
  const data::Dataset dataset = clinic.read(
      "file,label,crop_x,crop_y,crop_width,crop_height\nScans/a.png,A,3,2,5,4\nScans/"
      "b.png,B,,,,\nScans/c.png,B,18,0,5,4\n");
  CHECK(dataset.picture(0) == crop(noise_image(20, 10, 1), {3, 2, 5, 4}));
  CHECK(dataset.picture(1) == noise_image(20, 10, 1));
  CHECK_THROWS_WITH(dataset.picture(2), doctest::Contains("line 4"));
}

TEST_CASE("copies of an image are found whatever their boxes") {
  const Clinic clinic;
  const data::Dataset dataset = clinic.read(
      "file,label,crop_x,crop_y,crop_width,crop_height\nScans/a.png,A,0,0,9,9\nScans/"
      "b.png,B,3,1,9,9\n");
  CHECK(inspect(dataset).repeats == data::SampleSets{{0, 1}});
}

TEST_CASE("one name typed in two ways is one patient, and one class") {
  const Clinic clinic;
  for (const auto& [one, same] : {std::pair("1", "1.0"),
                                  {"P1", "p 01"},
                                  {"M\u00DCLLER", "M\u00FCller"},
                                  {"M\u00FCller", "Mu\u0308ller"},
                                  {"AL\u0130", "Ali"},
                                  {"CS 1", "cs1."}}) {
    for (const char* column : {"patient", "PatientName", "Patient #", "MRN", "participant_id"}) {
      const data::Dataset dataset = clinic.read(join_text(
          "file,label,", column, "\na,", one, ",", one, "\nb,", same, ",", same, "\nc,10,10\n"));
      CHECK(dataset.samples[0].patient == dataset.samples[1].patient);
      CHECK(dataset.samples[0].patient != dataset.samples[2].patient);
      if (std::string(one) != "P1") CHECK(dataset.classes.names.size() == 2);
    }
  }
}

TEST_CASE("columns are known by what they hold, and only the usual ones may be shown") {
  const Clinic clinic;
  const std::string table =
      "file,label,ID,set,Examiner 1,Rater notes,Nom,NHS,Age,Sex\n"
      "a,A,1,train,A,dark,Dupont,943,9,f\nb,B,1,train,A,,Dupont,943,9,f\nc,A,2,test,B,,Roux,944,8,"
      "m\nd,A,2,test,B,,Roux,944,8,m\n";
  const data::Dataset dataset = clinic.read(table);
  CHECK(dataset.samples[0].patient == dataset.samples[1].patient);
  CHECK(dataset.knows_patients());
  CHECK(dataset.members(data::Split::test).size() == 2);
  CHECK(dataset.raters == std::vector<std::string>{"examiner_1"});
  CHECK(dataset.shown_facts == std::vector<std::string>{"age", "sex"});
  CHECK(clinic.read(table, {.groups = {"NHS"}}).shown_facts == std::vector<std::string>{"nhs"});
}

TEST_CASE("rows that repeat several measurements are copies") {
  const data::Dataset rows =
      Clinic().read("a,b,c,d,label\n1.1,2.2,3.3,4.4,x\n1,2,3,4,x\n1,2,3,4,y\n1.1,2.2,3.3,4.4,x\n",
                    {.use = data::Use::looking});
  CHECK(inspect(rows).repeats == data::SampleSets{{0, 3}});
}

TEST_CASE("a mistake in a table of labels is named, with its line") {
  const Clinic clinic;
  for (const auto& [table, cause] : std::vector<std::pair<std::string, std::string>>{
           {"file,stage\na,A\n", "no column named 'label'"},
           {"file,label,patient\na,A,1\nb,B,\n", "line 3: it has no patient"},
           {"file,label\nC:/x/Scans/a.png,A\nC:/y/Scans/a.png,B\n", "both lead to"},
           {"file,label\na,A\nb,\n", "line 3: it has no label"},
           {"file,label\na,A\n,B\n", "line 3: the column 'file' is empty"},
           {"file,label,split\na,A,train\nb,B,tset\n", "line 3: expected train"},
           {"file,label,rater_1\na,A,A\nb,B,C\n", "line 3: 'C'"},
           {"file,label,split\na,A,train\nb,B,test\n", "'B' has no training"}}) {
    CHECK_THROWS_WITH(clinic.read(table), doctest::Contains(cause.c_str()));
  }
}

TEST_CASE("rows are scaled by the training split alone, and identifiers are left out") {
  data::Dataset rows = Clinic().read(
      "id,anb,sex,label,split\n1,-2,F,a,train\n2,6,m,b,train\n3,0,f,a,train\n4,14,M,b,test\n",
      {.has_images = false});
  const Scaler scaler = fit_scaler(rows);
  CHECK(rows.notes.at(0).find("'id'") != std::string::npos);
  const std::vector<Index> chosen{2, 3};
  CHECK(data::ScaledRows(rows, scaler).batch_of(chosen).to_vector() ==
        std::vector<float>{0.25, 1, 0, 2, 0, 1});
  rows.samples[3].facts["sex"] = "male";
  CHECK_THROWS_WITH(data::ScaledRows(rows, scaler), doctest::Contains("knows only f, m"));
  rows.samples[1].facts["anb"] = "6O";
  CHECK_THROWS_WITH(data::ScaledRows(rows, scaler), doctest::Contains("line 3"));
}

TEST_CASE("an overlong path or label is refused with its line") {
  const Clinic clinic;
  const std::string deep = text::replaced(std::string(65, '/'), "/", "a/");
  CHECK_THROWS_WITH(clinic.read("file,label\n" + deep + ",x\n"),
                    doctest::Contains("line 2: it has 65 folders"));
  CHECK_THROWS_WITH(clinic.read("file,label\na.png," + std::string(1001, 'x')),
                    doctest::Contains("line 2: it has 1001 bytes in a name"));
}
