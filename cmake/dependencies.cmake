# tachy_dependencies: the libraries that the product uses.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tachy_dependencies INTERFACE)
target_link_libraries(tachy_dependencies INTERFACE Threads::Threads fmt::fmt ZLIB::ZLIB minizip xxhash)
