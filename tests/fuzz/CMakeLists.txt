# `run` builds the fuzzer itself, with Clang. This is only so that clang-tidy sees it.
if(TARGET tiny_ortho::tables AND TARGET tiny_ortho::dicom)
  add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL main.cpp)
  target_link_libraries(fuzz_targets PRIVATE test_settings tiny_ortho::tables tiny_ortho::dicom)
  target_compile_definitions(fuzz_targets PRIVATE
    TINY_ORTHO_STORED="${PROJECT_SOURCE_DIR}/tests/stored")
endif()
