cmake_minimum_required(VERSION 3.26)
project(gda LANGUAGES C)

option(GDA_WERROR "Treat compiler warnings as errors" OFF)
set(GDA_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "The kernels need vector extensions: use GCC, Clang or, on Windows, clang-cl.")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move one instruction set's code into another's.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(core ${CMAKE_CURRENT_SOURCE_DIR}/src/_core)

# Options in GCC's spelling, which clang-cl takes behind a prefix.
function(gda_options target)
  if(CMAKE_C_COMPILER_FRONTEND_VARIANT STREQUAL "MSVC")
    list(TRANSFORM ARGN PREPEND "/clang:")
  endif()
  target_compile_options(${target} PRIVATE ${ARGN})
endfunction()

function(gda_library target)
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PRIVATE ${core})
  # Without -ffp-contract=fast, ISO C forms no fused multiply-adds.
  gda_options(${target} ${optimisation} -ffp-contract=fast -fno-math-errno)
  gda_options(${target} -Wall -Wextra -Wshadow -Wno-psabi)
  if(CMAKE_C_COMPILER_ID MATCHES "Clang")
    gda_options(${target} -Wno-pass-failed) # unrolling is a hint
  endif()
  if(GDA_WERROR)
    gda_options(${target} -Werror)
  endif()
  set_property(GLOBAL APPEND PROPERTY gda_libraries ${target})
endfunction()

function(gda_kernels name)
  foreach(bits 32 64)
    gda_library(${name}_${bits} ${core}/kernels/table.c)
    target_compile_definitions(${name}_${bits} PRIVATE GDA_TARGET=gda_${name} GDA_BITS=${bits})
    gda_options(${name}_${bits} ${ARGN})
  endforeach()
  gda_library(${name}_16 ${core}/kernels/integer_table.c)
  target_compile_definitions(${name}_16 PRIVATE GDA_TARGET=gda_${name})
  gda_options(${name}_16 ${ARGN})
endfunction()

if(GDA_SANITIZE)
  add_compile_definitions(GDA_SANITIZE)
  add_compile_options(-fsanitize=${GDA_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${GDA_SANITIZE})
  set(optimisation -O1) # the checks in fully unrolled kernels would take minutes to compile
else()
  set(optimisation -O3)
endif()

file(GLOB driver_sources CONFIGURE_DEPENDS ${core}/runtime/*.c ${core}/fit/*.c ${core}/score/*.c)
gda_library(drivers ${driver_sources})
gda_kernels(baseline)

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" GDA_X86)
if(GDA_X86)
  target_compile_definitions(drivers PRIVATE GDA_X86)
  gda_kernels(avx2 -mavx2 -mfma)
  gda_kernels(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
  gda_options(avx512_16 -mavx512vnni)
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)

file(GLOB binding_sources CONFIGURE_DEPENDS ${core}/bindings/*)
add_custom_command(
  OUTPUT _core.c
  COMMAND Python::Interpreter -m cython -3 --module-name gda._core ${core}/bindings/_core.pyx -o _core.c
  DEPENDS ${binding_sources}
  VERBATIM)

if(SKBUILD_SABI_COMPONENT)
  set(stable_abi USE_SABI 3.11)
endif()
python_add_library(_core MODULE ${stable_abi} WITH_SOABI ${CMAKE_CURRENT_BINARY_DIR}/_core.c)
target_include_directories(_core PRIVATE ${core})
target_compile_definitions(_core PRIVATE NPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION)
get_property(libraries GLOBAL PROPERTY gda_libraries)
target_link_libraries(_core PRIVATE ${libraries} Python::NumPy $<$<BOOL:${UNIX}>:m>)
install(TARGETS _core DESTINATION gda)
