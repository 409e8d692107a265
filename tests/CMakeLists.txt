add_library(test_settings INTERFACE)
target_link_libraries(test_settings INTERFACE doctest::doctest tiny_ortho::compiled)
target_include_directories(test_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_settings INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The tests spend their time in the compiled library, so optimising them only slows the build.
target_compile_options(test_settings INTERFACE $<$<CONFIG:Release>:-O1>)
add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC test_settings)

# One program per folder. Its files compile as one, since they share most of their inline code.
function(add_test_folder folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_executable(test-${folder} ${sources})
  target_link_libraries(test-${folder} PRIVATE test_main ${ARGN})
  set_target_properties(test-${folder} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  add_test(NAME ${folder} COMMAND test-${folder})
endfunction()

foreach(folder core cpu autograd ops nn optim io models data eval train ortho)
  add_test_folder(${folder})
endforeach()
if(TINY_ORTHO_HUB)
  add_test_folder(hub tiny_ortho::hub)
endif()
if(TARGET tiny-ortho)
  add_subdirectory(cli)
endif()

add_subdirectory(cuda_host)
add_subdirectory(kernels)
add_subdirectory(gpu)

# With headers alone: a program must link beside two source files that include every header.
set(include_root ${PROJECT_SOURCE_DIR}/include)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${include_root} ${include_root}/*.hpp)
list(FILTER headers EXCLUDE REGEX "_impl\\.hpp$")
if(NOT TINY_ORTHO_HUB)
  list(FILTER headers EXCLUDE REGEX "io/hub")
endif()
list(TRANSFORM headers REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" includes ${headers})
file(CONFIGURE OUTPUT every_header.cpp CONTENT "${includes}")
file(CONFIGURE OUTPUT every_header_again.cpp CONTENT "${includes}")
add_executable(test-header-only ${PROJECT_SOURCE_DIR}/examples/first_network.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/every_header.cpp ${CMAKE_CURRENT_BINARY_DIR}/every_header_again.cpp)
target_link_libraries(test-header-only PRIVATE tiny_ortho::tiny_ortho
  $<TARGET_NAME_IF_EXISTS:tiny_ortho::hub>)
add_test(NAME header-only COMMAND test-header-only)

# The programs that `./run parity` drives.
add_executable(parity-probe EXCLUDE_FROM_ALL parity/probe.cpp)
target_link_libraries(parity-probe PRIVATE tiny_ortho::compiled
  $<TARGET_NAME_IF_EXISTS:tiny_ortho::cuda>)
target_include_directories(parity-probe PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
include(parity/image_probe.cmake)
