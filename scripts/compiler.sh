# Sourced by the scripts that compile.
# Ubuntu 22.04's own g++ is too old; scripts/setup puts g++-12 beside it.
if [[ -z ${CXX:-} ]] && command -v g++-12 >/dev/null &&
  (($(g++ -dumpversion | cut -d. -f1) < 12)); then
  export CXX=g++-12
fi
