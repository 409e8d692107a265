# The shipped kernels/, built by the C++ compiler against models of the GPU and its libraries.
file(GLOB kernel_sources CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/kernels/*.cu ${PROJECT_SOURCE_DIR}/kernels/*.cpp)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
file(GLOB models CONFIGURE_DEPENDS *_model.cpp)
add_library(cuda_emulated STATIC ${kernel_sources} emulator.cpp ${models})
target_include_directories(cuda_emulated BEFORE PUBLIC include ${PROJECT_SOURCE_DIR}/kernels)
target_link_libraries(cuda_emulated PUBLIC tiny_ortho::tiny_ortho ${CMAKE_DL_LIBS})
target_compile_options(cuda_emulated PUBLIC -fno-strict-aliasing -Wno-unknown-pragmas)
target_link_options(cuda_emulated INTERFACE LINKER:-u,tiny_ortho_cuda_is_registered)
# The back end looks its libraries' functions up by name, and so finds their models in the program.
target_link_options(cuda_emulated INTERFACE LINKER:-u,cublasLtCreate LINKER:--export-dynamic)
