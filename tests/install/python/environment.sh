#!/usr/bin/env bash
# Makes FOLDER a Python environment with all that interop/python.hpp, its example and its tests need, unless it is one.
#
# usage: environment.sh FOLDER
set -euo pipefail

"$1/bin/python" -c 'import nanobind, scipy' 2>/dev/null ||
  micromamba create --quiet --yes --prefix "$1" --override-channels -c conda-forge python 'nanobind=2' numpy scipy
