#!/bin/sh
# `make demo`. It installs into .venv-demo, and never into the Python that it is given.
set -eu
python=${PYTHON:-python3}
own=.venv-demo

has() {
    interpreter=$1
    shift
    "$interpreter" -I -c 'import importlib.util as u, sys
sys.exit(not all(map(u.find_spec, sys.argv[1:])))' "$@" 2>/dev/null
}

if [ -x .venv/bin/trainmon ] && has .venv/bin/python torch numpy PIL; then
    exec .venv/bin/trainmon demo
fi

# --system-site-packages would skip the packages of a virtual environment that is active.
theirs=$("$python" -c 'import importlib.util as u, os, site
if u.find_spec("torch"):
    folders = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
    folders.append(os.path.dirname(os.path.dirname(u.find_spec("torch").origin)))
    print(f"import site; list(map(site.addsitedir, {folders!r}))")')
version='import sys; print(sys.version, sys.base_prefix)'
if [ "$("$python" -c "$version")" != "$($own/bin/python -c "$version" 2>/dev/null)" ] ||
    ! has $own/bin/python pip; then
    "$python" -m venv --clear $own
fi
packages=$($own/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
printf '%s\n' "$theirs" >"$packages/your-torch.pth"

wanted=
[ -x $own/bin/trainmon ] && [ ! pyproject.toml -nt $own/bin/trainmon ] || wanted='--editable .'
torch=
if has $own/bin/python torch; then
    echo "Using the torch that is already there."
    has $own/bin/python numpy PIL || wanted="$wanted numpy pillow"
elif [ "${TORCH:-}" != no ]; then
    torch=yes
    echo "$python has no torch. With NVIDIA's libraries, it is a download of up to about 5 GB."
    echo "To see a recording instead, press Ctrl-C and run: make demo TORCH=no"
    echo "To use a torch that you have, run: make demo PYTHON=/path/to/its/python"
fi
if [ -n "$wanted" ]; then
    echo "Installing trainmon into $own, a download of under 50 MB."
    $own/bin/python -m pip install --disable-pip-version-check $wanted
fi
if [ -n "$torch" ]; then
    $own/bin/python -m pip install --disable-pip-version-check --progress-bar on \
        --editable '.[demo]' || echo "torch could not be installed, so the demo is a recording."
fi
exec $own/bin/trainmon demo
