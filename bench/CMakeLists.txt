add_executable(tiny-ortho-bench main.cpp cases.cpp ceiling.cpp)
target_link_libraries(tiny-ortho-bench PRIVATE tiny_ortho::compiled benchmark::benchmark CLI11::CLI11)
if(TINY_ORTHO_BUILD_TESTS)
  add_test(NAME bench-cases COMMAND tiny-ortho-bench --benchmark_min_time=0 --threads 2
    ceiling/fp32 matmul/bf16/9x8x7 conv/fwdbwd/fp32/1x9x4x5x3x2 attention/fwdbwd/fp32/1x2x9x8
    gelu/fwd/fp32/99 layer_norm/fwdbwd/fp32/9x8 batch_norm/fwd/bf16/9x8
    train/resnet18/fp32/2x32 infer/vit_tiny_patch16_224/bf16/1x32)
  add_test(NAME bench-misuse COMMAND tiny-ortho-bench attention/fwd/fp32/1x2)
  set_tests_properties(bench-misuse PROPERTIES PASS_REGULAR_EXPRESSION BATCHxHEADSxTOKENSxDIM)
endif()
