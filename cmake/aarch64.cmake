# A toolchain file that builds for AArch64 Linux on an x86-64 Debian or Ubuntu machine, and runs the
# tests under qemu-user. `scripts/setup aarch64` installs the tools and unpacks the libraries.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
find_program(CMAKE_C_COMPILER NAMES aarch64-linux-gnu-gcc-12 aarch64-linux-gnu-gcc REQUIRED)
find_program(CMAKE_CXX_COMPILER NAMES aarch64-linux-gnu-g++-12 aarch64-linux-gnu-g++ REQUIRED)
# It has every extension. Pointer authentication would take most of the time.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max,pauth=off,sve=off,sme=off -L /usr/aarch64-linux-gnu)

get_filename_component(CMAKE_FIND_ROOT_PATH ${CMAKE_CURRENT_LIST_DIR}/../build/aarch64-libraries
                       ABSOLUTE)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# GCC notes every std::pair that it passes differently than GCC 9 did.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
# Debian keeps the headers that differ between architectures apart, and no find module looks there.
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${CMAKE_FIND_ROOT_PATH}/usr/include/aarch64-linux-gnu)
# libtiff needs further libraries, some of which Debian 12 keeps in /lib. Unlike a RUNPATH, an RPATH
# also finds those.
set(CMAKE_BUILD_RPATH ${CMAKE_FIND_ROOT_PATH}/usr/lib/aarch64-linux-gnu
                      ${CMAKE_FIND_ROOT_PATH}/lib/aarch64-linux-gnu)
add_link_options(LINKER:--disable-new-dtags)
