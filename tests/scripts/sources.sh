# shellcheck shell=bash
# The tools whose output is a source. Source brokers.sh first.

# Installs helm, kustomize and OpenTofu in LAGOMORPH_TEST_TOOLS, and the Python for a stand-in provider.
install_source_tools() {
  LAGOMORPH_TEST_TOOLS=$(install lagomorph-sources kubernetes-helm kustomize opentofu)/bin
  export LAGOMORPH_TEST_TOOLS LAGOMORPH_TEST_PROVIDER_PYTHON=${cache:?}/lagomorph-provider/bin/python
  "$LAGOMORPH_TEST_PROVIDER_PYTHON" -c 'import tf' 2>/dev/null && return
  python3 -m venv "$cache/lagomorph-provider"
  "$LAGOMORPH_TEST_PROVIDER_PYTHON" -m pip install --quiet --disable-pip-version-check 'tf==1.2.0'
}
