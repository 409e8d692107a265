# The CUDA lesson again, built by nvcc for a real GPU. A file has one language in each folder.
if(TARGET tiny_ortho::cuda)
  add_lesson(lesson-${number}-gpu ${source} ../exercises tiny_ortho::cuda)
  target_include_directories(lesson-${number}-gpu PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
  target_compile_features(lesson-${number}-gpu PRIVATE cuda_std_20)
  # nvcc remarks on g++'s pragmas, and on variables that are named `module`.
  target_compile_options(lesson-${number}-gpu PRIVATE
    --expt-relaxed-constexpr --diag-suppress=1675,3189)
endif()
