# find_package(jitlens) gives the targets jitlens::shared and jitlens::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/jitlensTargets.cmake)
