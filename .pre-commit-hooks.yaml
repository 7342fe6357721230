- id: gpu-doctor-audit
  name: gpu-doctor audit
  description: Find what in the changed files will break on AMD GPUs.
  entry: gpu-doctor audit
  language: python
  files: '(?i)(\.(cu|cuh|hip|c|cc|cpp|cxx|h|hpp|py|ipynb|cmake)|(^|/)CMakeLists\.txt)$'
  require_serial: true
