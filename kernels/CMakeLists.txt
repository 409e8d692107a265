# The CUDA back end. It starts the GPU, and opens cuBLASLt and cuDNN, only when they are first used,
# so a program that links it still runs where there is no driver.
file(GLOB sources CONFIGURE_DEPENDS *.cu *.cpp)
add_library(tiny_ortho_cuda STATIC EXCLUDE_FROM_ALL ${sources})
add_library(tiny_ortho::cuda ALIAS tiny_ortho_cuda)
target_link_libraries(tiny_ortho_cuda PUBLIC tiny_ortho::tiny_ortho
  PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
target_compile_features(tiny_ortho_cuda PRIVATE cuda_std_20)
target_compile_options(tiny_ortho_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr
  -Xptxas=--warn-on-spills $<$<BOOL:${TINY_ORTHO_WERROR}>:--Werror=all-warnings>>)
target_compile_definitions(tiny_ortho_cuda PRIVATE TINY_ORTHO_TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
set_target_properties(tiny_ortho_cuda PROPERTIES POSITION_INDEPENDENT_CODE ON)
# Nothing calls the back end by name, so make the linker keep the file that registers it.
target_link_options(tiny_ortho_cuda INTERFACE LINKER:-u,tiny_ortho_cuda_is_registered)
