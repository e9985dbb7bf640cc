#!/usr/bin/env bash
# Builds and runs examples/first.cpp outside the checkout, in each way that docs/installation.md describes.
# The wrap, the fetched content and the archive are made from the last commit.
# The way `python` builds and tests the modules for Python instead, in $PYTHON_ENVIRONMENT or in a new one.
#
# usage: check.sh [WAY...]    all of them when none is named
#        check.sh --list
set -euo pipefail

ways=(python pkg_config cmake subdirectory fetch_content wrap archive include_path)
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export CXX=${CXX:-g++}

# A consumer must not be asked for doctest, nor build anything but its own program.
configure_without_our_targets() {
  local build=$1
  meson setup "$@"
  if grep -i doctest "$build/meson-logs/meson-log.txt" || grep -E '^build .*: cpp_COMPILER' "$build/build.ninja" |
    grep -v '^build first\.p/'; then
    echo "a consumer is given our tests" >&2
    return 1
  fi
}

install_from() {
  configure_without_our_targets library_build "$1" --prefix "$PWD/prefix"
  meson install -C library_build --quiet
}

compile_with_pkg_config() {
  local flags
  flags=$(PKG_CONFIG_PATH=$PWD/prefix/share/pkgconfig:${PKG_CONFIG_PATH:-} pkg-config --cflags --libs loopgrad)
  [[ $flags == *"-I$PWD/prefix/include"* ]]
  # shellcheck disable=SC2086  # The flags are a list of words.
  $CXX -std=c++20 first.cpp $flags -o build/first
}

by_pkg_config() {
  install_from "$root"
  compile_with_pkg_config
}

by_cmake() {
  install_from "$root"
  mv prefix moved_prefix
  cp "$root/tests/install/cmake/CMakeLists.txt" .
  cmake -S . -B build -G Ninja -DCMAKE_PREFIX_PATH="$PWD/moved_prefix"
  cmake --build build
}

by_subdirectory() {
  ln -s "$root" loopgrad
  cp "$root/tests/install/subdirectory/CMakeLists.txt" .
  cmake -S . -B build -G Ninja -DLOOPGRAD_XSIMD=OFF -DLOOPGRAD_BLAS=OFF -DLOOPGRAD_OPENMP=OFF
  cmake --build build
}

by_fetch_content() {
  cp "$root/tests/install/fetch_content/CMakeLists.txt" .
  cmake -S . -B build -G Ninja -DREPOSITORY="file://$root" -DCOMMIT="$(git -C "$root" rev-parse HEAD)"
  cmake --build build
}

by_wrap() {
  cp "$root/tests/install/meson/meson.build" .
  mkdir subprojects
  cat >subprojects/loopgrad.wrap <<WRAP
[wrap-git]
url = file://$root
revision = HEAD
depth = 1

[provide]
dependency_names = loopgrad
WRAP
  configure_without_our_targets build --force-fallback-for=loopgrad
  meson compile -C build
}

by_archive() {
  git clone --quiet "$root" clone
  meson setup clone/build clone
  meson dist -C clone/build --no-tests
  mkdir unpacked
  tar -xf clone/build/meson-dist/loopgrad-*.tar.xz -C unpacked --strip-components=1
  install_from unpacked
  compile_with_pkg_config
}

by_include_path() {
  $CXX -std=c++20 -I"$root/include" first.cpp -o build/first
}

by_python() {
  local environment=${PYTHON_ENVIRONMENT:-$PWD/environment}
  "$root/tests/install/python/environment.sh" "$environment"
  # A build type with no flags of its own compiles quickest.
  cmake -S "$root/tests/install/python" -B build -G Ninja -DPython_EXECUTABLE="$environment/bin/python" \
    -DCMAKE_BUILD_TYPE=None -DLOOPGRAD_XSIMD=OFF -DLOOPGRAD_BLAS=OFF
  cmake --build build
  PYTHONPATH=build "$environment/bin/python" -B "$root/examples/python/fit.py"
  PYTHONPATH=build "$environment/bin/python" -B "$root/tests/install/python/bound_test.py"
}

if [[ ${1:-} == --list ]]; then
  printf '%s\n' "${ways[@]}"
  exit
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[[ $# -gt 0 ]] || set -- "${ways[@]}"
for way in "$@"; do
  mkdir -p "$scratch/$way/build"
  cd "$scratch/$way"
  cp "$root/examples/first.cpp" .
  "by_$way"
  [[ $way == python ]] || build/first | diff - <(echo "rows with a gradient: 4 999999")
  echo "installation by $way works"
done
