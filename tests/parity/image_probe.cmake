add_executable(image-probe EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/image_probe.cpp)
target_link_libraries(image-probe PRIVATE tiny_ortho::compiled)
