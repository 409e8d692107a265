add_executable(tiny-ortho cli/main.cpp cli/train.cpp cli/predict.cpp cli/models.cpp cli/info.cpp)
target_link_libraries(tiny-ortho PRIVATE tiny_ortho::compiled CLI11::CLI11 fmt::fmt
  $<TARGET_NAME_IF_EXISTS:tiny_ortho::cuda>)
target_compile_definitions(tiny-ortho PRIVATE TINY_ORTHO_VERSION="${PROJECT_VERSION}")
if(TINY_ORTHO_HUB)
  target_link_libraries(tiny-ortho PRIVATE tiny_ortho::hub)
endif()

add_executable(tiny-ortho-demo demo/main.cpp)
target_link_libraries(tiny-ortho-demo PRIVATE tiny_ortho::compiled fmt::fmt)
