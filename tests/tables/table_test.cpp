#include "tiny_ortho/io/table.hpp"

#include <doctest/doctest.h>

#include "scratch_folder.hpp"

using namespace tiny_ortho;

namespace {

Table table_of(const std::string& contents, const std::string& encoding = "UTF-8") {
  const ScratchFolder folder;
  write_file(folder / "table.csv", contents);
  return {folder / "table.csv", {"file"}, encoding};
}

}  // namespace

TEST_CASE("numbers are read with either decimal mark, and with thousands separators") {
  for (const char* written :
       {"1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,5", "1'234.5", "+1234.50", "1.2345e3"}) {
    CAPTURE(written);
    CHECK(Numeral(written).value == 1234.5);
    CHECK_FALSE(Numeral(written).is_ambiguous());
  }
  CHECK(Numeral("\u22120,125").value == -0.125);
  CHECK(Numeral("1,234,567").value == 1234567);
  CHECK(Numeral("1,234").is_ambiguous());
  for (const char* written : {"", "-", "12 years", "1,2,3", "01.02.2024", "nan", "inf", "0x10"}) {
    CAPTURE(written);
    CHECK_FALSE(Numeral(written).value);
  }
}

TEST_CASE("a table reads the same however a spreadsheet saved it") {
  for (const char* contents :
       {"file,patient_id,age\na b.png,7,12.5\nc.png,8,9\n",
        "\xEF\xBB\xBF"
        "File;Patient ID;AGE\r\na b.png;7;12,5\r\nc.png;8;9\r\n",
        "file\tpatient-id\tage\ra b.png\t7\t12,5\rc.png\t8\t9",
        "Our clinic, 2026,,\n,,\n file , patient_id , age ,\n\n a b.png "
        ",7,\"12,5\",\n,,\nc.png,8,9\n\n",
        "sep=;\nfile;patient_id;age\n\"a b.png\";7;12,5\nfile;patient_id;age\nc.png;8;9\n",
        "File, March\nfile,patient_id,age\na b.png\u00A0,7,12.5\nc.png,8,9\n"}) {
    CAPTURE(contents);
    const Table table = table_of(contents);
    CHECK(table.columns() == std::vector<std::string>{"file", "patient_id", "age"});
    REQUIRE(table.rows() == 2);
    CHECK(table.cell(0, 0) == "a b.png");
    CHECK(table.number(0, 2) == 12.5);
    CHECK(table.number(1, 2) == 9);
  }
}

TEST_CASE("the rest of a table decides what 1,234 means, or else it is an error") {
  CHECK(table_of("file;x\na;1,234\nb;0,5\n").number(0, 1) == 1.234);
  CHECK(table_of("file,x\na,\"1,234\"\nb,0.5\n").number(0, 1) == 1234);
  CHECK(table_of("file;x;y\na;1.234;0.5\n").number(0, 1) == 1.234);
  for (const char* unclear : {"file;x\na;75.900\n", "file;x;tooth\na;75,900;1.6\n"}) {
    CHECK_THROWS_WITH(table_of(unclear).number(0, 1), doctest::Contains("thousands separator"));
  }
  CHECK_THROWS_WITH(table_of("file\tx\n\na\t1,234\n").number(0, 1),
                    doctest::Contains("line 3: '1,234'"));
}

TEST_CASE("text is UTF-8 unless an encoding is named") {
  CHECK_THROWS_WITH(table_of("file\nm\xFCller.png\n"), doctest::Contains("line 2 is not UTF-8"));
  CHECK_THROWS_WITH(table_of("file\nm\xFCller.png\n"), doctest::Contains("--encoding"));
  CHECK(table_of("file\nm\xFCller.png\n", "windows-1252").cell(0, 0) == "m\u00FCller.png");
  CHECK(table_of(std::string("\xFF\xFE"
                             "f\0i\0l\0e\0\n\0a\0",
                             14),
                 "UTF-16")
            .cell(0, 0) == "a");
  CHECK_THROWS_WITH(table_of("file\na\n", "runes"), doctest::Contains("no encoding named"));
}

TEST_CASE("a broken table's error gives the line and the cause") {
  for (const auto& [contents, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "no row is a header"},
           {"file,age\n", "no rows"},
           {"file,age\n\"a\nb\",1\nc,12,5\n", "line 4: it has 3 cells"},
           {"file,age\na,1\n\"b,2\nc,3\n", "line 3 is never closed"},
           {"file,Age,age\na,1,2\n", "two columns named 'age'"},
           {"PK\3\4", "workbook"}}) {
    CHECK_THROWS_WITH(table_of(contents), doctest::Contains(cause.c_str()));
  }
}

TEST_CASE("blank lines and empty cells at the ends of rows count for little") {
  const Table table = table_of("file" + std::string(50000, ',') + std::string(300000, '\n') + "a");
  CHECK(table.columns().size() == 1);
  CHECK(table.place(0).ends_with("line 300001"));
}

TEST_CASE("a small table cannot ask for much memory") {
  const auto short_rows = [](const std::string& header, int rows) {
    return table_of(header + text::replaced(std::string(rows, '\n'), "\n", "\na"));
  };
  CHECK(short_rows("file" + std::string(16383, ',') + "z", 1).columns().size() == 16384);
  CHECK_THROWS_WITH(short_rows("file" + std::string(16384, ',') + "z", 1),
                    doctest::Contains("16385 columns"));
  CHECK_THROWS_WITH(short_rows("file" + std::string(9999, ',') + "z", 1001),
                    doctest::Contains("10010000 cells"));
  CHECK_THROWS_WITH(short_rows("file," + std::string(100000, 'z'), 11000),
                    doctest::Contains("bytes of headings"));
  CHECK_THROWS_WITH(table_of("file\n" + std::string(100001, 'a')),
                    doctest::Contains("100001 bytes in a cell"));
}
