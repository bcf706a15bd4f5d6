# tachy_dependencies: the libraries that the product uses. Each comes from the system if it is
# there, and otherwise from its repository at a pinned release, compiled into Tachy.

include(FetchContent)

# Downloads github.com/<repository> and sets <name>_SOURCE_DIR. Its own build is not used: these
# libraries are headers and a few plain files, and their projects would install and test themselves.
function(tachy_fetch name repository tag debian_package)
  message(NOTICE "${name} was not found, so ${tag} is fetched from github.com/${repository}.\n"
          "Without git or a network, install it instead: apt install ${debian_package}\n"
          "(scripts/setup installs all that Tachy needs).")
  # A shallow clone cannot reach a commit, which is what pins a project that has no tags.
  set(is_tag ON)
  if(tag MATCHES "^[0-9a-f]+$")
    set(is_tag OFF)
  endif()
  FetchContent_Declare(
    ${name}
    GIT_REPOSITORY https://github.com/${repository}.git
    GIT_TAG ${tag}
    GIT_SHALLOW ${is_tag}
    SOURCE_SUBDIR no-such-folder)
  FetchContent_MakeAvailable(${name})
  string(TOLOWER ${name} lower_name)
  set(${name}_SOURCE_DIR ${${lower_name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

function(tachy_header_library target folder)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${folder})
  target_compile_definitions(${target} INTERFACE ${ARGN})
endfunction()

function(tachy_source_library target)
  cmake_parse_arguments(library "" "" "SOURCES;INCLUDES" ${ARGN})
  add_library(${target} STATIC EXCLUDE_FROM_ALL ${library_SOURCES})
  target_include_directories(${target} SYSTEM PUBLIC ${library_INCLUDES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF C_VISIBILITY_PRESET hidden)
endfunction()

# Makes the target tachy_<name> of a library that is found by a header, and a LIBRARY to link if it
# has one. FETCH has the arguments of tachy_fetch. INCLUDES and the patterns of SOURCES are paths in
# the repository, and DEFINITIONS apply only to what is fetched.
function(tachy_library name header)
  cmake_parse_arguments(arg "" "LIBRARY" "FETCH;INCLUDES;SOURCES;DEFINITIONS" ${ARGN})
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${name})
  if(arg_LIBRARY)
    find_library(${name}_LIBRARY ${arg_LIBRARY})
  endif()
  if(${name}_INCLUDE_DIR AND (${name}_LIBRARY OR NOT arg_LIBRARY))
    tachy_header_library(tachy_${name} ${${name}_INCLUDE_DIR})
    target_link_libraries(tachy_${name} INTERFACE ${${name}_LIBRARY})
    return()
  endif()

  tachy_fetch(${name} ${arg_FETCH})
  list(TRANSFORM arg_INCLUDES PREPEND ${${name}_SOURCE_DIR}/)
  if(NOT arg_SOURCES)
    tachy_header_library(tachy_${name} "${arg_INCLUDES}" ${arg_DEFINITIONS})
    return()
  endif()
  list(TRANSFORM arg_SOURCES PREPEND ${${name}_SOURCE_DIR}/)
  file(GLOB sources ${arg_SOURCES})
  tachy_source_library(tachy_${name} SOURCES ${sources} INCLUDES ${arg_INCLUDES})
  target_compile_definitions(tachy_${name} PUBLIC ${arg_DEFINITIONS})
endfunction()

find_package(Threads REQUIRED)

find_package(fmt 8 QUIET)
if(NOT fmt_FOUND)
  tachy_fetch(fmt fmtlib/fmt 9.1.0 libfmt-dev)
  tachy_source_library(fetched_fmt SOURCES ${fmt_SOURCE_DIR}/src/format.cc
                       INCLUDES ${fmt_SOURCE_DIR}/include)
  add_library(fmt::fmt ALIAS fetched_fmt)
endif()

find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  tachy_fetch(CLI11 CLIUtils/CLI11 v2.1.2 libcli11-dev)
  tachy_header_library(CLI11::CLI11 ${CLI11_SOURCE_DIR}/include)
endif()

find_package(nlohmann_json 3.10 QUIET)
if(NOT nlohmann_json_FOUND)
  tachy_fetch(nlohmann_json nlohmann/json v3.11.2 nlohmann-json3-dev)
  tachy_header_library(nlohmann_json::nlohmann_json ${nlohmann_json_SOURCE_DIR}/include)
endif()

tachy_library(protozero protozero/pbf_reader.hpp
              FETCH mapbox/protozero v1.7.1 libprotozero-dev INCLUDES include)

tachy_library(xxhash xxhash.h LIBRARY xxhash
              FETCH Cyan4973/xxHash v0.8.1 libxxhash-dev INCLUDES . DEFINITIONS XXH_INLINE_ALL)

tachy_library(toml toml++/toml.h
              FETCH marzer/tomlplusplus v3.3.0 libtomlplusplus-dev INCLUDES include)
target_compile_definitions(tachy_toml INTERFACE TOML_ENABLE_FORMATTERS=0)

tachy_library(yaml yaml-cpp/parser.h LIBRARY yaml-cpp
              FETCH jbeder/yaml-cpp yaml-cpp-0.7.0 libyaml-cpp-dev
              INCLUDES include SOURCES src/*.cpp DEFINITIONS YAML_CPP_STATIC_DEFINE)

tachy_library(utf8proc utf8proc.h LIBRARY utf8proc
              FETCH JuliaStrings/utf8proc v2.8.0 libutf8proc-dev
              INCLUDES . SOURCES utf8proc.c DEFINITIONS UTF8PROC_STATIC)

tachy_library(csv csv.h LIBRARY csv
              FETCH rgamble/libcsv b1d5212831842ee5869d99bc208a21837e4037d5 libcsv-dev
              INCLUDES . SOURCES libcsv.c)

tachy_library(stb stb_truetype.h
              FETCH nothings/stb 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55 libstb-dev INCLUDES .)

# The font of labels is compiled in. This one has Europe's scripts in 150 KB.
find_file(FONT_FILE Go-Medium.ttf PATHS /usr/share/fonts/fonts-go NO_CMAKE_FIND_ROOT_PATH)
if(NOT FONT_FILE)
  tachy_fetch(go_fonts golang/image v0.1.0 fonts-go)
  set(FONT_FILE ${go_fonts_SOURCE_DIR}/font/gofont/ttfs/Go-Medium.ttf)
endif()
configure_file(${CMAKE_CURRENT_LIST_DIR}/font.cpp.in _deps/font.cpp @ONLY)
tachy_source_library(tachy_font SOURCES ${PROJECT_BINARY_DIR}/_deps/font.cpp)
target_link_libraries(tachy_font PUBLIC tachy_stb)
# So that a glyph has the same pixels on every CPU.
target_compile_options(tachy_font PRIVATE -ffp-contract=off)
# So that the linker can drop the two thirds of stb that nothing calls.
target_compile_options(tachy_font PRIVATE -ffunction-sections)

find_package(ZLIB QUIET)
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h)
find_library(MINIZIP_LIBRARY minizip)
if(ZLIB_FOUND AND MINIZIP_INCLUDE_DIR AND MINIZIP_LIBRARY)
  tachy_header_library(tachy_minizip ${MINIZIP_INCLUDE_DIR})
  target_link_libraries(tachy_minizip INTERFACE ${MINIZIP_LIBRARY} ZLIB::ZLIB)
else()
  tachy_fetch(minizip madler/zlib v1.3.1 "libminizip-dev zlib1g-dev")
  set(zlib ${minizip_SOURCE_DIR})
  set(sources adler32 crc32 deflate inffast inflate inftrees trees zutil
              contrib/minizip/ioapi contrib/minizip/unzip contrib/minizip/zip)
  list(TRANSFORM sources REPLACE .+ ${zlib}/\\0.c)
  tachy_source_library(tachy_minizip SOURCES ${sources} INCLUDES ${zlib} ${zlib}/contrib)
  target_compile_definitions(tachy_minizip PRIVATE NOCRYPT NOUNCRYPT)
endif()

find_package(PNG 1.6.32 QUIET)
if(NOT PNG_FOUND)
  tachy_fetch(libpng pnggroup/libpng v1.6.50 libpng-dev)
  set(png_settings ${PROJECT_BINARY_DIR}/_deps/libpng-settings)
  configure_file(${libpng_SOURCE_DIR}/scripts/pnglibconf.h.prebuilt ${png_settings}/pnglibconf.h
                 COPYONLY)
  set(sources png pngerror pngget pngmem pngpread pngread pngrio pngrtran pngrutil pngset pngtrans
              pngwio pngwrite pngwtran pngwutil)
  list(TRANSFORM sources REPLACE .+ ${libpng_SOURCE_DIR}/\\0.c)
  tachy_source_library(fetched_png SOURCES ${sources} INCLUDES ${libpng_SOURCE_DIR} ${png_settings})
  target_compile_definitions(fetched_png PRIVATE PNG_ARM_NEON_OPT=0)
  target_link_libraries(fetched_png PRIVATE tachy_minizip)
  add_library(PNG::PNG ALIAS fetched_png)
endif()

find_package(JPEG QUIET)
if(NOT JPEG_FOUND)
  # Its headers are generated, and it refuses to be a subproject, so it is built by itself.
  tachy_fetch(libjpeg libjpeg-turbo/libjpeg-turbo 2.1.5.1 libjpeg-dev)
  include(ExternalProject)
  set(jpeg ${PROJECT_BINARY_DIR}/_deps/libjpeg-binary)
  ExternalProject_Add(
    fetched_jpeg
    SOURCE_DIR ${libjpeg_SOURCE_DIR}
    BINARY_DIR ${jpeg}
    CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON
               -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} -DCMAKE_POLICY_VERSION_MINIMUM=3.5
               -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target jpeg-static
    BUILD_BYPRODUCTS ${jpeg}/libjpeg.a
    INSTALL_COMMAND "")
  file(MAKE_DIRECTORY ${jpeg})
  tachy_header_library(JPEG::JPEG "${libjpeg_SOURCE_DIR};${jpeg}")
  target_link_libraries(JPEG::JPEG INTERFACE ${jpeg}/libjpeg.a)
  add_dependencies(JPEG::JPEG fetched_jpeg)
endif()

tachy_library(webp webp/demux.h LIBRARY webp
              FETCH webmproject/libwebp v1.3.2 libwebp-dev INCLUDES . src
              SOURCES src/dec/*.c src/demux/demux.c src/dsp/*.c src/utils/*.c)
if(webp_LIBRARY)
  find_library(webpdemux_LIBRARY webpdemux REQUIRED)
  set_property(TARGET tachy_webp PROPERTY INTERFACE_LINK_LIBRARIES ${webpdemux_LIBRARY} ${webp_LIBRARY})
endif()

find_package(TIFF 4.1 QUIET)
if(NOT TIFF_FOUND)
  # Its headers are generated too. It gets the codecs that need no library beyond those above.
  tachy_fetch(libtiff libsdl-org/libtiff v4.6.0 libtiff-dev)
  include(ExternalProject)
  set(tiff ${PROJECT_BINARY_DIR}/_deps/libtiff-binary)
  set(left_out cxx jbig lerc libdeflate lzma old-jpeg webp zstd tiff-contrib tiff-docs
               tiff-tests tiff-tools BUILD_SHARED_LIBS)
  set(codecs "")
  if(NOT ZLIB_FOUND)
    list(APPEND codecs -DZLIB_INCLUDE_DIR=${zlib} -DZLIB_LIBRARY=$<TARGET_FILE:tachy_minizip>)
  endif()
  if(NOT JPEG_FOUND)
    list(APPEND codecs -DJPEG_INCLUDE_DIR=${libjpeg_SOURCE_DIR} -DJPEG_LIBRARY=${jpeg}/libjpeg.a
         -DCMAKE_C_STANDARD_INCLUDE_DIRECTORIES=${jpeg})
  endif()
  list(TRANSFORM left_out REPLACE .+ -D\\0=OFF)
  ExternalProject_Add(
    fetched_tiff
    SOURCE_DIR ${libtiff_SOURCE_DIR}
    BINARY_DIR ${tiff}
    CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON
               -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} ${left_out} ${codecs}
               -DCMAKE_POLICY_VERSION_MINIMUM=3.5
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target tiff
    BUILD_BYPRODUCTS ${tiff}/libtiff/libtiff.a
    INSTALL_COMMAND "")
  file(MAKE_DIRECTORY ${tiff}/libtiff)
  tachy_header_library(TIFF::TIFF "${libtiff_SOURCE_DIR}/libtiff;${tiff}/libtiff")
  target_link_libraries(TIFF::TIFF INTERFACE ${tiff}/libtiff/libtiff.a tachy_minizip JPEG::JPEG)
  add_dependencies(fetched_tiff tachy_minizip JPEG::JPEG)
  add_dependencies(TIFF::TIFF fetched_tiff)
endif()

if(TACHY_BUILD_TESTS)
  find_package(GTest QUIET)
  if(NOT TARGET GTest::gmock)
    tachy_fetch(googletest google/googletest release-1.12.1 "libgtest-dev libgmock-dev")
    set(gtest ${googletest_SOURCE_DIR}/googletest)
    set(gmock ${googletest_SOURCE_DIR}/googlemock)
    tachy_source_library(
      fetched_gmock
      SOURCES ${gtest}/src/gtest-all.cc ${gmock}/src/gmock-all.cc ${gmock}/src/gmock_main.cc
      INCLUDES ${gtest} ${gtest}/include ${gmock} ${gmock}/include)
    set(tachy_test_framework fetched_gmock)
  else()
    set(tachy_test_framework GTest::gmock_main GTest::gmock GTest::gtest)
  endif()

  tachy_library(simde simde/x86/avx512.h
                FETCH simd-everywhere/simde v0.7.6 libsimde-dev INCLUDES .)
endif()

add_library(tachy_dependencies INTERFACE)
target_link_libraries(
  tachy_dependencies INTERFACE Threads::Threads fmt::fmt nlohmann_json::nlohmann_json tachy_csv
                               tachy_minizip tachy_protozero tachy_utf8proc tachy_xxhash tachy_yaml)

# Apart, since only src/pictures sees their headers.
set(tachy_codecs JPEG::JPEG PNG::PNG TIFF::TIFF tachy_webp tachy_font)
