# A strict host that has its own stb. It takes tiny_ortho from -DSOURCE, or else as installed.
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES CXX)
enable_testing()

add_executable(host host.cpp own_stb.cpp)
set_source_files_properties(host.cpp PROPERTIES COMPILE_OPTIONS
  "-Wall;-Wextra;-Wconversion;-Wsign-conversion;-Wold-style-cast;-Werror")
if(SOURCE)
  add_subdirectory(${SOURCE} tiny_ortho)
  target_link_libraries(host PRIVATE tiny_ortho::tiny_ortho)
else()
  find_package(tiny_ortho 0.1 REQUIRED COMPONENTS turbojpeg hub dicom tiff tables)
  target_link_libraries(host PRIVATE tiny_ortho::compiled tiny_ortho::turbojpeg tiny_ortho::hub
    tiny_ortho::dicom tiny_ortho::tiff tiny_ortho::tables)
endif()
