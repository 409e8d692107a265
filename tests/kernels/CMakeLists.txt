# Each test file is compiled once and linked twice: with the emulator, and with the real back end.
add_library(gpu_checks OBJECT gpu_checks.cpp)
target_link_libraries(gpu_checks PUBLIC test_settings)
target_include_directories(gpu_checks PUBLIC ${PROJECT_SOURCE_DIR}/kernels)

add_library(emulated_main OBJECT emulated_main.cpp)
target_link_libraries(emulated_main PUBLIC test_settings cuda_emulated)
add_library(device_main OBJECT device_main.cpp)
target_link_libraries(device_main PUBLIC test_settings)

file(GLOB files CONFIGURE_DEPENDS *_test.cpp)
foreach(file ${files})
  get_filename_component(name ${file} NAME_WE)
  string(REGEX REPLACE "_test$" "" name ${name})
  add_library(cuda_${name}_cases OBJECT ${file})
  target_link_libraries(cuda_${name}_cases PUBLIC gpu_checks)

  add_executable(test-cuda-emulated-${name})
  target_link_libraries(test-cuda-emulated-${name} PRIVATE cuda_${name}_cases gpu_checks emulated_main)
  add_test(NAME cuda-emulated-${name} COMMAND test-cuda-emulated-${name})

  if(TARGET tiny_ortho::cuda)
    add_executable(test-cuda-device-${name})
    target_link_libraries(test-cuda-device-${name} PRIVATE
      cuda_${name}_cases gpu_checks device_main tiny_ortho::cuda)
    add_test(NAME cuda-device-${name} COMMAND test-cuda-device-${name})
    set_tests_properties(cuda-device-${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()
