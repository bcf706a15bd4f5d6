include(${CMAKE_CURRENT_LIST_DIR}/tachy-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tachy-plugin.cmake)
