pods = declare_dependency(
  dependencies: [util, jansson],
  link_with: static_library('pods', 'cni.c', 'file.c', 'names.c', dependencies: [util, jansson]),
)
