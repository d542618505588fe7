install_data('kubectl-neardns', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
install_man('kubectl-neardns.1')
