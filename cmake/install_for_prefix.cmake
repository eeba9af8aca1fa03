# Runs while installing, when the prefix is final. install.cmake sets the jitlens_ variables.
cmake_path(ABSOLUTE_PATH jitlens_bindir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
cmake_path(ABSOLUTE_PATH jitlens_datadir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")

# systemd looks for a bare command in only a few folders.
set(units "${CMAKE_INSTALL_PREFIX}/lib/systemd/system")
file(INSTALL "${jitlens_unit}" DESTINATION "${units}")
file(READ "${jitlens_unit}" unit)
string(REPLACE "ExecStart=jitlens" "ExecStart=\"${jitlens_bindir}/jitlens\"" unit "${unit}")
file(WRITE "$ENV{DESTDIR}${units}/jitlens.service" "${unit}")

# Debian's zsh looks in one folder under /usr, and in another under /usr/local.
set(zsh_folder site-functions)
if(EXISTS /etc/debian_version AND jitlens_datadir STREQUAL "/usr/share")
    set(zsh_folder vendor-completions)
endif()
if(jitlens_zsh_completion)
    file(INSTALL "${jitlens_zsh_completion}" DESTINATION "${jitlens_datadir}/zsh/${zsh_folder}")
endif()
