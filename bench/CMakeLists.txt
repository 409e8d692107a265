# tests/gpu/ links the same objects with the emulator.
add_library(bench_objects OBJECT main.cpp cases.cpp detector_cases.cpp policy_cases.cpp
  standard_cases.cpp)
target_link_libraries(bench_objects PUBLIC tiny_ortho::compiled benchmark::benchmark CLI11::CLI11)
add_executable(tiny-ortho-bench)
target_link_libraries(tiny-ortho-bench PRIVATE bench_objects $<TARGET_NAME_IF_EXISTS:tiny_ortho::cuda>)

# The rungs have no choice of instructions at run time, so they are built for this very machine.
file(GLOB rungs CONFIGURE_DEPENDS ladder/*.cpp)
add_library(ladder_objects OBJECT ladder.cpp)
target_link_libraries(ladder_objects PUBLIC tiny_ortho::compiled CLI11::CLI11)
add_executable(attention-ladder ${rungs})
target_link_libraries(attention-ladder PRIVATE ladder_objects)
if(TARGET tiny_ortho::cuda)
  file(GLOB gpu_rungs CONFIGURE_DEPENDS ladder/cuda/*.cu)
  add_library(ladder_gpu_rungs OBJECT ${gpu_rungs})
  target_link_libraries(ladder_gpu_rungs PUBLIC tiny_ortho::cuda)
  target_include_directories(ladder_gpu_rungs PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
  target_compile_features(ladder_gpu_rungs PRIVATE cuda_std_20)
  target_compile_options(ladder_gpu_rungs PRIVATE --expt-relaxed-constexpr -Xptxas=--warn-on-spills)
  target_link_libraries(attention-ladder PRIVATE ladder_gpu_rungs)
endif()
if(NOT CMAKE_CROSSCOMPILING)
  set_source_files_properties(${rungs} PROPERTIES COMPILE_OPTIONS "-march=native;-ffp-contract=fast")
endif()

if(TINY_ORTHO_BUILD_TESTS)
  add_test(NAME ladder COMMAND attention-ladder --rounds 1 2x3x1x5 1x2x151x19)
  add_test(NAME bench-cases COMMAND tiny-ortho-bench --benchmark_min_time=0 --threads 2
    ceiling/fp32 matmul/bf16/9x8x7 conv/fwdbwd/fp32/1x9x4x5x3x2 attention/fwdbwd/fp32/1x2x9x8
    window_attention/fwdbwd/bf16/2x3x2x9x8 copy/bf16/99
    gelu/fwd/fp32/99 layer_norm/fwdbwd/fp32/9x8 batch_norm/fwd/bf16/9x8
    light_keypoint_rcnn/fwdbwd/bf16/1x64
    train/resnet18/fp32/2x32 infer/resnet18/int8/1x32 infer/vit_tiny_patch16_224/bf16/1x32)
  add_test(NAME bench-misuse COMMAND tiny-ortho-bench attention/fwd/fp32/1x2)
  set_tests_properties(bench-misuse PROPERTIES PASS_REGULAR_EXPRESSION BATCHxHEADSxTOKENSxDIM)
endif()
