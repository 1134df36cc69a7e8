cmake_minimum_required(VERSION 3.16)
project(uncertainty_monitor)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES builtin_interfaces std_msgs)

# The generator exports numpy's include folder. CMake refuses that when it lies in the source tree, as .venv does.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
if(TARGET ${bindings})
  set_target_properties(${bindings} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
endif()

# ament_python_install_package would clash with the generator, which installs a Python package of the same name.
# Going file by file turns the link from wire/layouts to msg/ into real copies.
ament_get_python_install_dir(python_dir)
file(GLOB_RECURSE sources FOLLOW_SYMLINKS RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS ${PROJECT_NAME}/*)
list(FILTER sources EXCLUDE REGEX "__pycache__|__numba_cache__")
foreach(source ${sources})
  get_filename_component(folder "${source}" DIRECTORY)
  install(FILES "${source}" DESTINATION "${python_dir}/${folder}")
endforeach()

# A program runs on the Python that the messages were built for, which may be a virtual environment's.
get_executable_path(python Python3::Interpreter CONFIGURE)
function(install_program name module)
  configure_file(scripts/program.in "programs/${name}" @ONLY)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/programs/${name}" DESTINATION lib/${PROJECT_NAME})
  install(PROGRAMS "${PROJECT_BINARY_DIR}/programs/${name}" DESTINATION bin)
endfunction()
install_program(monitor_node uncertainty_monitor.ros.monitor.node)
install_program(estimator_node uncertainty_monitor.ros.estimator.node)
install_program(recorder_node uncertainty_monitor.ros.recorder.node)
install_program(uncertainty-monitor uncertainty_monitor.cli)

install(DIRECTORY launch params rviz DESTINATION share/${PROJECT_NAME})

option(UNCERTAINTY_MONITOR_PRECOMPILE "Compile the inner loops while installing, and not at the first start" ON)
if(UNCERTAINTY_MONITOR_PRECOMPILE)
  configure_file(scripts/precompile.cmake.in precompile.cmake @ONLY)
  install(SCRIPT "${PROJECT_BINARY_DIR}/precompile.cmake")
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
