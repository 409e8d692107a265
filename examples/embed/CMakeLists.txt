# A project of its own, to copy. It takes an installed tiny_ortho, or else the one at a git URL:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX     or     -DTINY_ORTHO_URL=URL
#   cmake --build build && build/embed model.safetensors image.png
cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES CXX)

set(TINY_ORTHO_URL "" CACHE STRING "A git repository of tiny_ortho, in place of an installed one")
set(TINY_ORTHO_TAG main CACHE STRING "Its branch, tag or commit")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")  # -O3 only makes the program larger

add_executable(embed main.cpp)
if(TINY_ORTHO_URL)
  include(FetchContent)
  FetchContent_Declare(tiny_ortho GIT_REPOSITORY ${TINY_ORTHO_URL} GIT_TAG ${TINY_ORTHO_TAG})
  FetchContent_MakeAvailable(tiny_ortho)
  target_link_libraries(embed PRIVATE tiny_ortho::tiny_ortho)  # the headers alone
else()
  find_package(tiny_ortho REQUIRED)
  target_link_libraries(embed PRIVATE tiny_ortho::compiled)  # its kernels are built already
endif()

# Leaves out the symbols, and the library's code that this program never calls.
target_link_options(embed PRIVATE
  $<$<AND:$<CONFIG:Release>,$<PLATFORM_ID:Linux>>:LINKER:-s,--gc-sections>)
