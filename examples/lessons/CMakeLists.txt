# Each lesson is built twice: lesson-N with the student's exercise, and solution-N with ours.
file(GLOB lessons CONFIGURE_DEPENDS [0-9]*.cpp [0-9]*.cu)
add_custom_target(lessons)

function(add_lesson program source answers)
  add_executable(${program} ${source})
  target_include_directories(${program} PRIVATE ${answers})
  target_link_libraries(${program} PRIVATE tiny_ortho::compiled ${ARGN})
  add_dependencies(lessons ${program})
endfunction()

foreach(source ${lessons})
  get_filename_component(name ${source} NAME)
  string(REGEX MATCH "[1-9][0-9]*" number ${name})
  set(emulator "")
  if(name MATCHES "\\.cu$")
    set(emulator cuda_emulated)
    set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
    add_subdirectory(gpu)
  endif()
  add_lesson(lesson-${number} ${source} exercises ${emulator})
  add_lesson(solution-${number} ${source} solutions ${emulator})
  if(NOT TINY_ORTHO_BUILD_TESTS)
    continue()
  endif()

  add_test(NAME solution-${number} COMMAND solution-${number})
  add_test(NAME lesson-${number} COMMAND lesson-${number})
  # In CI an exercise must be unsolved. In a student's checkout, it may be either.
  set_tests_properties(lesson-${number} PROPERTIES PASS_REGULAR_EXPRESSION
    "Not solved yet$<$<NOT:$<BOOL:${TINY_ORTHO_WERROR}>>:|Solved>")
endforeach()
