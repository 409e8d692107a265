# The command line, the progress and the file formats, which the programs share.
add_library(program_parts OBJECT common/console.cpp common/flags.cpp common/formats.cpp
  common/interrupts.cpp common/ranks.cpp)
target_include_directories(program_parts PUBLIC common)
target_link_libraries(program_parts PUBLIC tiny_ortho::compiled tiny_ortho::tables CLI11::CLI11 fmt::fmt
  $<TARGET_NAME_IF_EXISTS:tiny_ortho::hub> $<TARGET_NAME_IF_EXISTS:tiny_ortho::dicom>
  $<TARGET_NAME_IF_EXISTS:tiny_ortho::tiff> $<TARGET_NAME_IF_EXISTS:tiny_ortho::mpi>)
target_compile_definitions(program_parts PUBLIC TINY_ORTHO_VERSION="${PROJECT_VERSION}")

add_library(landmark_parts OBJECT common/landmark_console.cpp)
target_link_libraries(landmark_parts PUBLIC program_parts)

add_library(search_parts OBJECT common/search_console.cpp)
target_link_libraries(search_parts PUBLIC program_parts)

# The commands compile as one, since they share most of their inline code.
file(GLOB commands CONFIGURE_DEPENDS cli/*.cpp)
add_executable(tiny-ortho ${commands})
set_target_properties(tiny-ortho PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(tiny-ortho PRIVATE landmark_parts search_parts program_parts
  $<TARGET_NAME_IF_EXISTS:tiny_ortho::cuda>)

add_library(study_parts OBJECT studies/study.cpp)
target_link_libraries(study_parts PUBLIC program_parts)
foreach(study suture cvm surgery angle photos)
  add_executable(study-${study} studies/${study}.cpp)
  target_link_libraries(study-${study} PRIVATE study_parts program_parts
    $<TARGET_NAME_IF_EXISTS:tiny_ortho::cuda>)
endforeach()
target_link_libraries(study-surgery PRIVATE landmark_parts)
target_link_libraries(study-angle PRIVATE search_parts)

add_executable(tiny-ortho-demo demo/main.cpp)
target_link_libraries(tiny-ortho-demo PRIVATE tiny_ortho::compiled fmt::fmt)
