#include "cephalograms.hpp"
#include "shell.hpp"

namespace {

constexpr const char* example_points =
    "103,82,93,60,102,52,50,50,100,80,90,99,99,58,94,100,100,0,25,85,88,120,88,80,70,77";
constexpr const char* small_training =
    "landmarks train --weights none --size 64 --grid 4 --epochs 2 --batch 4 ";

}  // namespace

TEST_CASE("measure gives the worked example from any spelling of its table") {
  const Shell shell;
  write_file(shell / "plain.csv", join_text(example_header, "\na.png,", example_points, "\n"));
  const std::string plain = shell.output_of("measure plain.csv --spacing 1");
  CHECK(lines_of(plain)[1] ==
        "a.png,116.6466,[104 to 116],88.7039,[87 to 99],3.2880,[1 to 4],5.5896,4.1100,2.4459,[0 to "
        "4],-1.9728,[-3 to 1],");
  write_file(shell / "typed.csv",
             text::replaced(join_text("Tracings\r\n\r\n",
                                      text::replaced(text::lower_case(example_header), "_", " "),
                                      ",Spacing\r\na.png,", example_points, ",1"),
                            ",", ";") +
                 ",0\r\n;;\r\n");
  CHECK(shell.output_of("measure typed.csv") == plain);
  CHECK(has(shell.output_of("measure plain.csv"),
            "overjet u1_root_a l1_root_b wits: no pixel spacing"));
  shell.expect_refusal("measure typed.csv --spacing 0.1", 1, "line 4: its spacing is 1");
  shell.expect_refusal("measure plain.csv --spacing 96", 2, "millimetres");
}

TEST_CASE("bad annotations are refused with their place") {
  const Shell shell;
  write_cephalograms(shell, 3);
  const auto refuses = [&](const std::string& table, const std::string& cause) {
    write_file(shell / "bad.csv", table);
    const Reply reply = shell(join_text(small_training, "bad.csv --out run"));
    CHECK(reply.status == 1);
    CHECK_MESSAGE(has(reply.err, cause), reply.err);
    CHECK_FALSE(exists(shell / "run"));
  };
  refuses("file,A_x,A_y,B_x,B_y\ncephs/100.png,1,2,3,4\ncephs/101.png,1,2,3,400\n",
          "line 3: B at (3, 400) is outside");
  refuses("file,A_x,A_y,B_x,B_y\ncephs/100.png,0,0,0,0\n", "line 2: A and B are at the same point");
  refuses("file,A_x,A_y\ncephs/100.png,7,\n", "line 2: expected a number in the column 'a_y'");
  refuses("file,A_x,A_y,a_x,a_y\ncephs/100.png,1,2,3,4\n", "two columns named 'a_x'");
  refuses("file,A_x,A_y,B_x\ncephs/100.png,1,2,3\n", "no column named 'b_y'");
  refuses("file,split,A_x,A_y\ncephs/100.png,train,1,2\ncephs/100.png,test,1,2\n", "leaks");
  shell.expect_refusal(join_text(small_training, "points.csv --landmarks A,Q --out run"), 1,
                       "'Q' is unknown");

  refuses("file,A_x,A_y\nabsent.png,-1,-1\n", "line 2: A at (-1, -1) is outside the image");
  refuses("file,A_x,A_y\nabsent.png,0,0\n", "line 2: A is at (0, 0)");
  refuses("file,split,A_x,A_y\ncephs/100.png,train,1,2\ncephs/101.png,val,,\n",
          "no validation image has a landmark");

  const std::string good = read_file(shell / "cephs/102.json");
  write_file(shell / "cephs/102.json", text::replaced(good, "\"PNS\"", "\"PSN\""));
  shell.expect_refusal("measure cephs", 1, "102.json: the landmark 'PSN' is unknown");
  write_file(shell / "cephs/102.json", text::replaced(good, "\"PNS\"", "\"ans\""));
  shell.expect_refusal("measure cephs", 1, "102.json: it has the landmark 'ans' twice");
  write_file(shell / "cephs/102.json", R"({"imageWidth":448,"imageHeight":512,)" + good.substr(1));
  shell.expect_refusal("measure cephs", 1, "102.json: its points are for a 448x512 image");
}

TEST_CASE("a table, COCO and LabelMe give the same measurements, which train a screening model") {
  const Shell shell;
  write_cephalograms(shell, 20);
  const std::string measured = shell.output_of("measure points.csv --spacing 0.7");
  CHECK(shell.output_of("measure coco.json --spacing 0.7") == measured);
  CHECK(shell.output_of("measure cephs --spacing 0.7") == text::replaced(measured, "cephs/", ""));

  write_file(shell / "rows.csv",
             shell.output_of("measure points.csv --spacing 0.7 --for-training"));
  shell.output_of("train rows.csv --model mlp --epochs 60 --out screen");
  const std::vector<std::string> lines =
      lines_of(shell.output_of("measure points.csv --spacing 0.7 --screen screen"));
  CHECK(lines[0].ends_with("screening,status,p_none,p_surgery,note"));
  int right = 0;
  for (std::size_t i = 1; i < lines.size(); ++i)
    right += has(lines[i], i % 2 == 1 ? ",none," : ",surgery,") ? 1 : 0;
  CHECK(right >= 34);
  const Reply incomplete = shell("measure points.csv --screen screen");
  CHECK(incomplete.status == 1);
  CHECK(has(incomplete.err, "line 2: it lacks measurements"));
  CHECK(has(lines_of(incomplete.out)[1], ",,,,,overjet"));
}

TEST_CASE("a detector's run repeats from its config, and predict gives its points in each form") {
  const Shell shell;
  write_cephalograms(shell, 5);
  shell.output_of(join_text(small_training, "points.csv --spacing 0.7 --out run"));
  CHECK(shell.json_in("run/metrics.json")["test"]["per_landmark"].size() == 13);
  CHECK_FALSE(has(read_file(shell / "run/report.html"), "cephs/"));
  CHECK(
      has(shell.output_of(join_text(small_training, "points.csv --spacing 0.7 --out run --resume")),
          "finished already"));
  shell.output_of("landmarks train --config run/config.toml --out again");
  CHECK(read_file(shell / "again/model.safetensors") == read_file(shell / "run/model.safetensors"));

  shell.output_of("landmarks predict run cephs --spacing 0.7 --out found");
  const std::string trained = lines_of(read_file(shell / "run/points.csv"))[1];
  CHECK(lines_of(read_file(shell / "found/points.csv"))[1] ==
        "../cephs/100.png" + trained.substr(trained.find(",0.7")));
  CHECK(read_image(shell / "found/overlays/100.jpg").width() == ortho::ceph_phantom_width);
  CHECK(shell.json_in("found/labelme/100.json")["imagePath"] == "../../cephs/100.png");
  shell.expect_refusal("landmarks predict run cephs --out found", 1, "is not empty");
  shell.expect_refusal("predict run cephs/100.png", 1, "landmarks predict");
}
